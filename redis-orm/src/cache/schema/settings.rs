//! A cache's settings.

use std::any::Any;
use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use super::content::{Content, Row};
use crate::Db;
use crate::base::millis::millis;
use crate::common::watch::WatchedShard;

const TTL: u64 = 600_000;
const MISSING_TTL: u64 = 30_000;
const TIMEOUT: u64 = 30_000;

/// The default `ttl` of a cache whose rows know their own lifetimes.
const TTL_OVER_OWN: u64 = 24 * 3_600_000;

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
    pub refresh: Option<u64>,
    pub stale_if_error: Option<u64>,
    pub ttl_with: Option<fn(&dyn Any) -> Duration>,
    pub tags: &'static [&'static str],
    pub reads: &'static [fn(&Db) -> Vec<WatchedShard>],
}

impl Options {
    const NONE: Self = Self {
        name: "",
        name_is_default: false,
        shape: "",
        ttl: None,
        missing_ttl: None,
        timeout: None,
        near: 0,
        write_when_down: false,
        refresh: None,
        stale_if_error: None,
        ttl_with: None,
        tags: &[],
        reads: &[],
    };
}

/// The longest that an entry lasts, given the `ttl` option and whether there is a `ttl_with`.
pub const fn ttl_or_default(ttl: Option<u64>, has_ttl_with: bool) -> u64 {
    match ttl {
        Some(ttl) => ttl,
        None if has_ttl_with => TTL_OVER_OWN,
        None => TTL,
    }
}

/// Calls the user's `ttl_with` on a row whose type is erased.
pub fn ttl_with<V: 'static>(row: &dyn Any, ttl_with: fn(&V) -> Duration) -> Duration {
    ttl_with(row.downcast_ref().expect("a cache holds one type"))
}

type TtlWith = Arc<dyn Fn(&dyn Any) -> Duration + Send + Sync>;

/// A cache's settings in one scope.
#[derive(Clone)]
pub(crate) struct Schema {
    pub(crate) name: Cow<'static, str>,
    /// The name again, if it is the declaration's and was not chosen.
    pub(crate) default_name: Option<&'static str>,
    pub(crate) shape: u32,
    pub(crate) ttl: Duration,
    pub(crate) missing_ttl: Duration,
    pub(crate) load_timeout: Duration,
    pub(crate) write_timeout: Duration,
    pub(crate) near: u64,
    pub(crate) write_when_down: bool,
    pub(crate) refresh: Option<Duration>,
    /// Zero if no value is served past its lifetime.
    pub(crate) stale_if_error: Duration,
    pub(crate) ttl_with: Option<TtlWith>,
    /// The names of the tags that are parts of the key.
    pub(crate) tags: &'static [&'static str],
    /// The shards of the tables that the entries are computed from.
    pub(crate) reads: Vec<WatchedShard>,
}

impl Schema {
    /// Fills in the defaults.
    pub(crate) fn new(options: &Options, db: &Db) -> Self {
        let ttl = ttl_or_default(options.ttl, options.ttl_with.is_some());
        let or = |given: Option<u64>, default| Duration::from_millis(given.unwrap_or(default));
        Self {
            name: Cow::Borrowed(options.name),
            default_name: options.name_is_default.then_some(options.name),
            shape: shape_of(options.shape),
            ttl: Duration::from_millis(ttl),
            missing_ttl: or(options.missing_ttl, MISSING_TTL.min(ttl)),
            load_timeout: or(options.timeout, TIMEOUT),
            write_timeout: or(options.timeout, TIMEOUT),
            near: options.near,
            write_when_down: options.write_when_down,
            refresh: options.refresh.map(Duration::from_millis),
            stale_if_error: or(options.stale_if_error, 0),
            ttl_with: options.ttl_with.map(|own| Arc::new(own) as TtlWith),
            tags: options.tags,
            reads: options.reads.iter().flat_map(|shards| shards(db)).collect(),
        }
    }

    /// The settings of a cache that has no annotated type.
    pub(crate) fn untyped(name: &str, shape: &str, ttl: Duration, db: &Db) -> Self {
        let options = Options {
            ttl: Some(millis(ttl)),
            missing_ttl: Some(0),
            ..Options::NONE
        };
        Self {
            name: name.to_owned().into(),
            shape: shape_of(shape),
            ..Self::new(&options, db)
        }
    }

    /// The longest that any entry of this kind is fresh.
    pub(crate) fn longest_for(&self, content: &Content) -> Duration {
        match content {
            Content::Absent => self.missing_ttl,
            Content::Row(_) | Content::List(_) => self.ttl,
        }
    }

    /// The longest that an entry with this content is fresh. A list ends with the first of its rows.
    pub(crate) fn ttl_of(&self, content: &Content) -> Duration {
        let own = |row: &Row| self.ttl_with.as_ref().map(|ttl_with| ttl_with(&**row));
        let shortest = match content {
            Content::Absent => None,
            Content::Row(row) => own(row),
            Content::List(rows) => rows.iter().filter_map(|(_, row)| own(row)).min(),
        };
        self.longest_for(content)
            .min(shortest.unwrap_or(Duration::MAX))
    }

    /// The longest that Redis keeps an entry.
    pub(crate) fn longest_kept(&self) -> Duration {
        self.ttl.max(self.missing_ttl) + self.stale_if_error
    }

    /// Whether an entry is loaded again while Redis still has it.
    pub(crate) fn reloads(&self) -> bool {
        self.refresh.is_some() || !self.stale_if_error.is_zero()
    }
}

/// 32-bit FNV-1a.
pub(crate) fn shape_of(text: &str) -> u32 {
    text.bytes().fold(0x811c_9dc5, |hash, byte| {
        (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)
    })
}
