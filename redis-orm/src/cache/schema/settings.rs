//! A cache's settings.

use std::borrow::Cow;
use std::time::Duration;

use super::content::Content;
use crate::base::millis::millis;

/// A cache's settings.
#[derive(Debug, Clone)]
pub struct Schema {
    pub(crate) name: Cow<'static, str>,
    /// The name again, if it is the struct's and was not chosen.
    pub(crate) default_name: Option<&'static str>,
    pub(crate) shape: u32,
    pub(crate) ttl: Duration,
    pub(crate) missing_ttl: Duration,
    pub(crate) timeout: Duration,
    pub(crate) near: u64,
    pub(crate) write_when_down: bool,
}

/// The options of a `#[cached]`, with durations in milliseconds.
#[derive(Debug, Clone, Copy)]
#[doc(hidden)]
pub struct Options {
    pub name: &'static str,
    pub name_is_default: bool,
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
            default_name: if options.name_is_default {
                Some(options.name)
            } else {
                None
            },
            shape: fingerprint(options.shape),
            ttl: or(options.ttl, Self::TTL),
            missing_ttl: or(options.missing_ttl, missing_ttl),
            timeout: or(options.timeout, Self::TIMEOUT),
            near: options.near,
            write_when_down: options.write_when_down,
        }
    }

    /// The settings of a cache that has no annotated type.
    pub(crate) fn untyped(name: &str, shape: &str, ttl: Duration) -> Self {
        let defaults = Self::new(Options {
            name: "",
            name_is_default: false,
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

    /// The longest that an entry with this content lasts.
    pub(crate) fn ttl_of(&self, content: &Content) -> Duration {
        match content {
            Content::Absent => self.missing_ttl,
            Content::Row(_) | Content::List(_) => self.ttl,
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
