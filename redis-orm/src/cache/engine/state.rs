//! A handle's settings, and the state that all handles of one cache share through their `Db`.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::locks::Locks;
use super::origin_call;
use super::stats::Counters;
use crate::base::error::BoxError;
use crate::base::millis::millis;
use crate::cache::schema::{Codec, Content, RowCodec, Schema};
use crate::cache::store::address::{Address, Keys};
use crate::cache::store::entry_call::LeaseTerms;
use crate::common::near::{Near, Tracking};
use crate::{Db, Error, Result};

/// How long a lease outlasts a process that has died.
const LEASE: Duration = Duration::from_secs(5);

/// The least that a hash lasts while it holds only a lease. Renewals do not extend it.
const NEW_HASH: Duration = Duration::from_secs(24 * 3600);

/// The most keys in one call.
const LARGEST_BATCH: usize = 10_000;

/// How many loads without a lease run at once.
const UNLEASED_LOADS: usize = 64;

/// What all caches of a `Db` and its scopes share.
#[derive(Default)]
pub(super) struct AllCaches {
    lease: Mutex<Option<Duration>>,
    /// How often this process has removed a scope's directory of caches.
    pub(super) directories_cleared: AtomicU64,
}

/// Sets how long leases last, for the caches that this `Db` has not used yet. It is for tests.
pub fn set_lease(db: &Db, lease: Duration) {
    *db.state::<AllCaches>().lease.lock() = Some(lease);
}

/// A load that was made without a lease, for the readers that waited for it.
pub(super) struct SharedLoad {
    /// Only a read that began before this may use the outcome.
    pub(super) started: Instant,
    pub(super) outcome: Result<Content>,
    /// The [`Engine::id`] of the handle that loaded. Its failure says nothing of another handle's
    /// origin or time-out.
    pub(super) handle: usize,
}

/// What all handles of one cache in one scope share.
pub(crate) struct Shared {
    pub(crate) keys: Keys,
    pub(crate) counters: Counters,
    /// An error if another type has this one's name by default.
    name_check: Result<()>,
    codec: Box<dyn RowCodec>,
    all: Arc<AllCaches>,
    pub(super) lease: Duration,
    pub(super) near: Option<Arc<Near<Content>>>,
    /// Writes tell it even without `near`, since another type of the same name may keep copies.
    pub(super) tracking: Arc<Tracking>,
    /// By a lease's token, a lock that its holder has, or else the one reader here that asks Redis about it.
    pub(super) leases: Locks<()>,
    /// By an entry's address, a lock for loading it without a lease.
    pub(super) unleased: Locks<Option<SharedLoad>>,
    pub(super) unleased_permits: Semaphore,
    /// Until when the cache's name is in the directory, and [`AllCaches::directories_cleared`] when it was put there.
    listed: Mutex<Option<(Instant, u64)>>,
}

/// One handle's way to its cache.
pub(crate) struct Engine {
    pub(super) db: Db,
    pub(crate) schema: Schema,
    pub(crate) shared: Arc<Shared>,
}

impl Engine {
    /// An engine that shares its state with every other of this scope that has the same `Owner` and name.
    pub(crate) fn new<Owner: 'static, V: 'static>(
        db: &Db,
        schema: Schema,
        codec: Codec<V>,
    ) -> Arc<Self> {
        let shared = db.handle_state::<Owner, _>(&schema.name, || {
            let all = db.state::<AllCaches>();
            let lease = all.lease.lock().unwrap_or(LEASE);
            Shared {
                keys: Keys::new(db.namespace(), &schema.name),
                counters: Counters::default(),
                name_check: schema.default_name.map_or(Ok(()), |name| {
                    db.check_default_name::<Owner>("cached", name)
                }),
                codec: Box::new(codec),
                all,
                lease,
                near: (schema.near > 0).then(|| Near::of::<Owner>(db, schema.near)),
                tracking: db.state(),
                leases: Locks::default(),
                unleased: Locks::default(),
                unleased_permits: Semaphore::new(UNLEASED_LOADS),
                listed: Mutex::default(),
            }
        });
        Arc::new(Self {
            db: db.clone(),
            schema,
            shared,
        })
    }

    pub(crate) fn with_timeout(&self, timeout: Duration) -> Arc<Self> {
        Arc::new(Self {
            db: self.db.clone(),
            schema: Schema {
                timeout,
                ..self.schema.clone()
            },
            shared: self.shared.clone(),
        })
    }

    /// A number that no other living engine has.
    pub(super) fn id(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    pub(crate) fn name(&self) -> &str {
        &self.schema.name
    }

    /// The cache's keys, unless they are another type's.
    pub(crate) fn keys(&self) -> Result<&Keys> {
        self.shared.name_check.clone().map(|()| &self.shared.keys)
    }

    /// The user's key, for messages.
    pub(crate) fn label(&self, address: &Address) -> String {
        self.shared.keys.label(address)
    }

    pub(super) fn codec(&self) -> &dyn RowCodec {
        &*self.shared.codec
    }

    pub(super) fn lease_terms(&self) -> LeaseTerms {
        LeaseTerms {
            lease_ms: millis(self.shared.lease),
            new_hash_ms: millis(self.schema.ttl.max(NEW_HASH)),
        }
    }

    /// How often leases and intents are renewed while the origin works.
    pub(super) fn renewal(&self) -> Duration {
        self.shared.lease / 5
    }

    /// For how long to put the cache's name in the directory, if an entry stored now could outlast it there.
    pub(super) fn listing_due(&self) -> Option<Duration> {
        let ttl = self.schema.ttl.max(self.schema.missing_ttl);
        let (now, clears) = (
            Instant::now(),
            self.shared.all.directories_cleared.load(Relaxed),
        );
        let mut listed = self.shared.listed.lock();
        if listed.is_some_and(|(until, seen)| until >= now + ttl && seen == clears) {
            return None;
        }
        // The margin is how long the next stores can go without listing the name again.
        let time = ttl + ttl.min(Duration::from_secs(60));
        *listed = Some((now + time, clears));
        Some(time)
    }

    pub(super) fn listing_failed(&self) {
        *self.shared.listed.lock() = None;
    }

    pub(crate) fn write_span(&self, call: &str) -> tracing::Span {
        tracing::debug_span!("cache.write", cache = self.name(), call)
    }

    pub(super) fn check_batch(&self, keys: usize) -> Result<()> {
        Error::check_size(keys, LARGEST_BATCH, || {
            format!("a batch of {}", self.name())
        })
    }

    /// Counts and gives the origin's failure, in a call about `address`.
    pub(super) fn origin_error(&self, address: Option<&Address>, source: BoxError) -> Error {
        self.shared.counters.errors.add();
        let key = address.map(|address| self.label(address));
        origin_call::error(self.name(), key.unwrap_or_default(), source)
    }

    /// Counts and logs a failure that the call goes on without.
    pub(super) fn tolerate(&self, error: &Error) {
        self.shared.counters.errors.add();
        tracing::debug!(cache = self.name(), %error, "going on without Redis");
    }
}
