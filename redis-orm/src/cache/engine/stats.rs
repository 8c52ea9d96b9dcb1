//! What a cache has done. Everything that is counted passes through [`Counters::count`].

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use crossbeam_utils::CachePadded;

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
    /// Reads that were sent to the origin, in the background too. A `load_many` is one.
    pub loads: u64,
    /// Failures of the origin or of Redis, including those that a read worked around.
    pub errors: u64,
    /// Misses that were given a value past its lifetime, because the origin failed.
    pub stale: u64,
}

/// What adds one to the field of [`CacheStats`] that has its name.
#[derive(Debug, Clone, Copy)]
pub(super) enum Event {
    Hit,
    Miss,
    Load,
    Error,
    Stale,
}

#[cfg(feature = "metrics")]
impl Event {
    /// The name of its counter in the `metrics` crate.
    pub(super) fn metric(self) -> &'static str {
        match self {
            Self::Hit => "redis_orm_cache_hits_total",
            Self::Miss => "redis_orm_cache_misses_total",
            Self::Load => "redis_orm_cache_loads_total",
            Self::Error => "redis_orm_cache_errors_total",
            Self::Stale => "redis_orm_cache_stale_total",
        }
    }
}

/// The counts are kept so many times over, so that threads seldom write to the same cache line.
const STRIPES: usize = 8;

thread_local! {
    static STRIPE: usize = {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        THREADS.fetch_add(1, Relaxed) % STRIPES
    };
}

#[derive(Default)]
pub(crate) struct Counters([CachePadded<[AtomicU64; 5]>; STRIPES]);

impl Counters {
    pub(super) fn count(&self, event: Event) {
        self.0[STRIPE.with(|stripe| *stripe)][event as usize].fetch_add(1, Relaxed);
    }

    pub(crate) fn read(&self) -> CacheStats {
        let read = |event: Event| {
            let stripes = self.0.iter();
            stripes
                .map(|stripe| stripe[event as usize].load(Relaxed))
                .sum()
        };
        CacheStats {
            hits: read(Event::Hit),
            misses: read(Event::Miss),
            loads: read(Event::Load),
            errors: read(Event::Error),
            stale: read(Event::Stale),
        }
    }
}
