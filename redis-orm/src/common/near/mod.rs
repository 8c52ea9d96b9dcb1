//! Copies in this process of what was read from Redis, kept right by the servers' invalidations.
//!
//! To keep a copy, take a [`Near::stamp`] of the key, read it through [`Near::redis`], and give
//! both to [`Near::keep`]. After a write, call [`Tracking::forget`]. If a server refuses
//! `CLIENT TRACKING`, nothing is kept, and the reads work as any others do.

mod tracker;

use std::marker::PhantomData;
use std::sync::{Arc, OnceLock, PoisonError};
use std::time::Duration;

use crossbeam_utils::sync::ShardedLock;
use foldhash::fast::RandomState;
use quick_cache::unsync::{Cache, DefaultLifecycle};
use quick_cache::{OptionsBuilder, Weighter};

use self::tracker::Tracker;
pub(crate) use self::tracker::{Stamp, Tracking};
use crate::Db;
use crate::conn::Redis;

tokio::task_local! {
    static WITHOUT_COPIES: ();
}

/// Runs `future` so that it is given no copy, of a record or of a cache's entry. That is for a cache's loader: a copy
/// may be a moment out of date, and what the loader makes of it would be stored for a whole `ttl`.
pub(crate) fn without_copies<F: Future>(future: F) -> impl Future<Output = F::Output> {
    WITHOUT_COPIES.scope((), future)
}

/// A bounded set of copies, each a `V` under an id that is unique among all scopes.
pub(crate) struct Near<V> {
    tracker: Arc<Tracker>,
    /// Readers on different threads take different locks, and so do not slow each other down.
    copies: ShardedLock<Cache<Box<str>, Kept<V>, ByWeight, RandomState>>,
}

struct Kept<V> {
    value: V,
    weight: u64,
    stamp: Stamp,
    /// Those of the other keys that the value depends on.
    other_stamps: Box<[Stamp]>,
    /// By the tracker's clock. A server may be late to notice that a key has expired.
    deadline: u64,
}

#[derive(Clone)]
struct ByWeight;

impl<V> Weighter<Box<str>, Kept<V>> for ByWeight {
    fn weight(&self, _: &Box<str>, copy: &Kept<V>) -> u64 {
        copy.weight
    }
}

/// Where a `Db` keeps the copies of one of the user's types.
struct NearOf<Owner, V>(OnceLock<Arc<Near<V>>>, PhantomData<fn() -> Owner>);

impl<Owner, V> Default for NearOf<Owner, V> {
    fn default() -> Self {
        Self(OnceLock::new(), PhantomData)
    }
}

impl<V: Clone + Send + Sync + 'static> Near<V> {
    /// The copies of the user's type `Owner`. All scopes of the `Db` share them, so that `capacity`
    /// bounds their weight however many scopes there are.
    pub(crate) fn of<Owner: 'static>(db: &Db, capacity: u64) -> Arc<Self> {
        let make = || {
            let options = OptionsBuilder::new().weight_capacity(capacity).build();
            let options = options.expect("the capacity is set");
            let (hasher, lifecycle) = (RandomState::default(), DefaultLifecycle::default());
            Arc::new(Self {
                tracker: db.state::<Tracking>().start(db.redis()),
                copies: ShardedLock::new(Cache::with_options(options, ByWeight, hasher, lifecycle)),
            })
        };
        db.state::<NearOf<Owner, V>>().0.get_or_init(make).clone()
    }

    /// The connections to read on, so that the servers say when what was read changes.
    pub(crate) fn redis(&self) -> &Redis {
        &self.tracker.redis
    }

    pub(crate) fn get(&self, id: &str) -> Option<V> {
        if WITHOUT_COPIES.try_get().is_ok() {
            return None;
        }
        let copies = self.copies.read().unwrap_or_else(PoisonError::into_inner);
        let copy = copies.get(id)?;
        let mut others = copy.other_stamps.iter();
        let is_good = self.tracker.vouches_for(copy.stamp, copy.deadline)
            && others.all(|&stamp| self.tracker.is_unchanged(stamp));
        is_good.then(|| copy.value.clone())
    }

    /// Call it before the read of the Redis key whose result goes to [`keep`](Self::keep).
    pub(crate) fn stamp(&self, key: &str) -> Stamp {
        self.tracker.stamp(key)
    }

    /// Keeps `value` until the stamped key changes, and for no longer than `lifetime`.
    pub(crate) fn keep(&self, id: &str, stamp: Stamp, value: V, weight: u64, lifetime: Duration) {
        self.keep_while(id, (stamp, &[]), value, weight, lifetime);
    }

    /// [`keep`](Self::keep), for a value that depends on other keys too.
    pub(crate) fn keep_while(
        &self,
        id: &str,
        (stamp, others): (Stamp, &[Stamp]),
        value: V,
        weight: u64,
        lifetime: Duration,
    ) {
        if self.tracker.is_off() {
            return;
        }
        let deadline = self.tracker.now() + lifetime.as_millis() as u64;
        let copy = Kept {
            value,
            weight,
            stamp,
            other_stamps: others.into(),
            deadline,
        };
        let mut copies = self.copies.write().unwrap_or_else(PoisonError::into_inner);
        copies.insert(id.into(), copy);
    }
}
