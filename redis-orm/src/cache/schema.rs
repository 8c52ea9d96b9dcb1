//! What `#[cached]` says about a type.

use std::borrow::Cow;
use std::time::Duration;

use super::Origin;
use super::engine::Codec;
use crate::KeyPart;
use crate::base::millis::millis;

/// A type that is kept in a [`Cache`](crate::Cache). `#[cached]` implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not cached",
    note = "put `#[cached(origin = YourOrigin)]` on it"
)]
pub trait Cached: Sized + Send + Sync + 'static {
    /// The key field's type, or a tuple of the key fields' types.
    type Key: KeyPart + Clone + Send + Sync + 'static;

    /// Where the rows come from.
    type Origin: Origin<Self>;

    #[doc(hidden)]
    const SCHEMA: Schema;

    #[doc(hidden)]
    const CODEC: Codec;

    /// Writes the part of a key that names its list.
    #[doc(hidden)]
    const WRITE_OWNER: Option<fn(&Self::Key, &mut String)> = None;

    /// This row's key.
    fn cache_key(&self) -> Self::Key;
}

/// A cached type whose rows belong to lists. `#[cached(list_by = "…")]` implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not cached in lists",
    note = "name the field that its rows are listed by, as in `#[cached(list_by = \"owner\")]`"
)]
pub trait Listed: Cached<Key: Ord> {
    /// The type of the `list_by` field.
    type Owner: KeyPart + Send + Sync;

    /// The rest of the key.
    type Element;
}

/// An integer type, which [`next_id`](crate::Cache::next_id) can count in.
#[diagnostic::on_unimplemented(
    message = "`next_id` needs a key that is an integer, not a `{Self}`",
    label = "this cache's elements are not numbered"
)]
pub trait Serial: TryFrom<i64> {}

macro_rules! serial {
    ($($integer:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl Serial for $integer {}
    )*};
}
serial!(
    u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize
);

/// A cache's settings.
#[derive(Debug, Clone)]
pub struct Schema {
    pub(super) name: Cow<'static, str>,
    pub(super) shape: u32,
    pub(super) ttl: Duration,
    pub(super) missing_ttl: Duration,
    pub(super) timeout: Duration,
    #[cfg_attr(not(feature = "near"), allow(dead_code))]
    pub(super) near: u64,
    pub(super) write_when_down: bool,
}

/// The options of a `#[cached]`, with durations in milliseconds.
#[derive(Debug, Clone, Copy)]
#[doc(hidden)]
pub struct Options {
    pub name: &'static str,
    /// Text that changes when the stored fields or the version do.
    pub shape: &'static str,
    pub ttl: Option<u64>,
    pub missing_ttl: Option<u64>,
    pub timeout: Option<u64>,
    pub near: u64,
    pub write_when_down: bool,
}

impl Schema {
    const TTL: u64 = 600_000;
    const MISSING_TTL: u64 = 30_000;
    const TIMEOUT: u64 = 30_000;

    /// Fills in the defaults.
    pub const fn new(options: Options) -> Self {
        const fn or(millis: Option<u64>, default: u64) -> Duration {
            Duration::from_millis(match millis {
                Some(millis) => millis,
                None => default,
            })
        }
        let missing_ttl = match options.ttl {
            Some(ttl) if ttl < Self::MISSING_TTL => ttl,
            _ => Self::MISSING_TTL,
        };
        Self {
            name: Cow::Borrowed(options.name),
            shape: fingerprint(options.shape),
            ttl: or(options.ttl, Self::TTL),
            missing_ttl: or(options.missing_ttl, missing_ttl),
            timeout: or(options.timeout, Self::TIMEOUT),
            near: options.near,
            write_when_down: options.write_when_down,
        }
    }

    /// The settings of a cache that has no annotated type.
    pub(super) fn untyped(name: &str, shape: &str, ttl: Duration) -> Self {
        let defaults = Self::new(Options {
            name: "",
            shape: "",
            ttl: Some(millis(ttl)),
            missing_ttl: Some(0),
            timeout: None,
            near: 0,
            write_when_down: false,
        });
        Self {
            name: name.to_owned().into(),
            shape: fingerprint(shape),
            ..defaults
        }
    }
}

/// 32-bit FNV-1a, which can run at compile time.
const fn fingerprint(text: &str) -> u32 {
    let (mut hash, mut rest) = (0x811c_9dc5_u32, text.as_bytes());
    while let [byte, after @ ..] = rest {
        hash = (hash ^ *byte as u32).wrapping_mul(0x0100_0193);
        rest = after;
    }
    hash
}
