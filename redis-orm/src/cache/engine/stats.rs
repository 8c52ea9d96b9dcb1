//! What a cache has done.

use std::sync::atomic::{AtomicU64, Ordering};

/// Counts for one cache in one scope, over all its handles from one [`Db`](crate::Db).
///
/// They start again if no handle is held while some thousands of other tables, caches or scopes are used.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct CacheStats {
    /// Keys and lists that were answered from Redis or from memory, absences included.
    pub hits: u64,
    /// Keys and lists that were not.
    pub misses: u64,
    /// Reads that were sent to the origin. A `load_many` is one.
    pub loads: u64,
    /// Failures of the origin or of Redis, including those that a read worked around.
    pub errors: u64,
}

#[derive(Default)]
pub(super) struct Counter(AtomicU64);

impl Counter {
    pub(super) fn add(&self) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }
}

#[derive(Default)]
pub(crate) struct Counters {
    pub(super) hits: Counter,
    pub(super) misses: Counter,
    pub(super) loads: Counter,
    pub(super) errors: Counter,
}

impl Counters {
    pub(crate) fn read(&self) -> CacheStats {
        let read = |counter: &Counter| counter.0.load(Ordering::Relaxed);
        CacheStats {
            hits: read(&self.hits),
            misses: read(&self.misses),
            loads: read(&self.loads),
            errors: read(&self.errors),
        }
    }
}
