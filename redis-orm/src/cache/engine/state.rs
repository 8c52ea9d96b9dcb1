//! A handle's settings, and the state that all handles of one cache share through their `Db`.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::locks::Locks;
use super::origin_call;
use super::stats::{Counters, Event};
use crate::base::error::BoxError;
use crate::base::fidelity::Equality;
use crate::base::millis::millis;
use crate::cache::schema::{Codec, Content, RowCodec, Schema, codec};
use crate::cache::store::address::{Address, Keys};
use crate::cache::store::entry_call::LeaseTerms;
use crate::cache::store::sizes::Sizes;
use crate::common::near::{Near, Tracking};
use crate::{Db, Error, KeyPart, Result};

/// How long a lease outlasts a process that has died.
const LEASE: Duration = Duration::from_secs(5);

/// The least that a hash lasts while it holds only a lease. Renewals do not extend it.
const NEW_HASH: Duration = Duration::from_secs(24 * 3600);

/// The most keys in one call.
const LARGEST_BATCH: usize = 10_000;

/// How many loads without a lease run at once.
const UNLEASED_LOADS: usize = 64;

/// How many refreshes of one cache run at once in a scope.
const REFRESHES: usize = 32;

/// How many loads that no caller waits for run at once, over all caches and scopes.
const BACKGROUND_LOADS: usize = 1024;

/// What all caches of a `Db` and its scopes share.
pub(super) struct AllCaches {
    lease: Mutex<Option<Duration>>,
    /// How often this process has removed a scope's directory of caches.
    pub(super) directories_cleared: AtomicU64,
    background_permits: Arc<Semaphore>,
}

impl Default for AllCaches {
    fn default() -> Self {
        Self {
            lease: Mutex::default(),
            directories_cleared: AtomicU64::default(),
            background_permits: Arc::new(Semaphore::new(BACKGROUND_LOADS)),
        }
    }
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
    /// The settings that the first handle had.
    schema: Arc<Schema>,
    pub(super) sizes: Sizes,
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
    /// By an entry's address, a lock that the task which refreshes it has.
    pub(super) refreshing: Locks<()>,
    pub(super) refresh_permits: Arc<Semaphore>,
    /// Until when the cache's name is in the directory, and [`AllCaches::directories_cleared`] when it was put there.
    listed: Mutex<Option<(Instant, u64)>>,
}

impl Shared {
    fn new<Owner: 'static>(db: &Db, keys: Keys, schema: Schema, codec: Box<dyn RowCodec>) -> Self {
        let all = db.state::<AllCaches>();
        let lease = all.lease.lock().unwrap_or(LEASE);
        Self {
            keys,
            counters: Counters::default(),
            sizes: Sizes::default(),
            name_check: schema.default_name.map_or(Ok(()), |name| {
                db.check_default_name::<Owner>("cached", name)
            }),
            codec,
            all,
            lease,
            near: (schema.near > 0).then(|| Near::of::<Owner>(db, schema.near)),
            tracking: db.state(),
            leases: Locks::default(),
            unleased: Locks::default(),
            unleased_permits: Semaphore::new(UNLEASED_LOADS),
            refreshing: Locks::default(),
            refresh_permits: Arc::new(Semaphore::new(REFRESHES)),
            listed: Mutex::default(),
            schema: Arc::new(schema),
        }
    }
}

/// One handle's way to its cache.
pub(crate) struct Engine {
    pub(super) db: Db,
    pub(crate) schema: Arc<Schema>,
    pub(crate) shared: Arc<Shared>,
}

impl Engine {
    /// The engine of a declaration, which `Owner` stands for. `schema` is called only if no handle
    /// of it has been made in this scope lately.
    pub(crate) fn declared<Owner: 'static, V: 'static>(
        db: &Db,
        schema: impl FnOnce() -> Schema,
        codec: Codec<V>,
    ) -> Arc<Self> {
        let shared = db.handle_state::<Owner, _>("", || {
            let schema = schema();
            let keys = Keys::new(db.namespace(), &schema.name);
            Shared::new::<Owner>(db, keys, schema, Box::new(codec))
        });
        Self::over(db, shared.schema.clone(), shared)
    }

    /// An engine that shares its state with every other of this scope that has the same name and type of value.
    pub(crate) fn named<V: 'static>(db: &Db, schema: Schema, codec: Codec<V>) -> Arc<Self> {
        let shared = db.handle_state::<Codec<V>, _>(&schema.name, || {
            let keys = Keys::new(db.namespace(), &schema.name);
            Shared::new::<Codec<V>>(db, keys, schema.clone(), Box::new(codec))
        });
        Self::over(db, Arc::new(schema), shared)
    }

    /// The engine whose entries are the scope's tags. It only drops them and leaves intents on them.
    pub(crate) fn of_tags(db: &Db) -> Arc<Self> {
        let shared = db.handle_state::<Self, _>("", || {
            let schema = Schema::untyped("a tag", "", Duration::ZERO, db);
            let codec = Box::new(codec::<()>(Equality::UNKNOWN));
            Shared::new::<Self>(db, Keys::of_tags(db.namespace()), schema, codec)
        });
        Self::over(db, shared.schema.clone(), shared)
    }

    fn over(db: &Db, schema: Arc<Schema>, shared: Arc<Shared>) -> Arc<Self> {
        let db = db.clone();
        Arc::new(Self { db, schema, shared })
    }

    /// The same cache, with other settings.
    pub(crate) fn with(&self, change: impl FnOnce(&mut Schema, &Db)) -> Arc<Self> {
        let mut schema = Schema::clone(&self.schema);
        change(&mut schema, &self.db);
        Self::over(&self.db, Arc::new(schema), self.shared.clone())
    }

    /// Gives an entry its tags, from their values in the order of their names in the schema.
    pub(crate) fn tagged(&self, address: Address, values: &[&dyn KeyPart]) -> Result<Address> {
        let tags = self.schema.tags.iter().zip(values);
        let tags = tags.map(|(name, value)| self.tag(name, value));
        Ok(address.with_tags(tags.collect::<Result<_>>()?))
    }

    pub(crate) fn tag(&self, name: &str, value: impl KeyPart) -> Result<Address> {
        self.shared.keys.tag(name, |out| value.write_part(out))
    }

    pub(super) fn count(&self, event: Event) {
        self.shared.counters.count(event);
        #[cfg(feature = "metrics")]
        metrics::counter!(event.metric(), "cache" => self.schema.name.clone()).increment(1);
    }

    /// The right to run one more load that no caller waits for, if there is room.
    pub(super) fn background_permit(&self) -> Option<OwnedSemaphorePermit> {
        let permits = self.shared.all.background_permits.clone();
        permits.try_acquire_owned().ok()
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

    /// How long a reader waits for others before it loads for itself, and how long a refresh may take.
    pub(super) fn patience(&self) -> Duration {
        match self.schema.load_timeout {
            // A function has no time-out, so it gets as long as the default one would give.
            Duration::MAX => self.shared.lease * 7,
            timeout => timeout.saturating_add(self.shared.lease),
        }
    }

    /// How often leases and intents are renewed while the origin works.
    pub(super) fn renewal(&self) -> Duration {
        self.shared.lease / 5
    }

    /// For how long to put the cache's name in the directory, if an entry stored now could outlast it there.
    pub(super) fn listing_due(&self) -> Option<Duration> {
        let ttl = self.schema.longest_kept();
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
        self.count(Event::Error);
        let key = address.map(|address| self.label(address));
        origin_call::error(self.name(), key.unwrap_or_default(), source)
    }

    /// Counts and logs a failure that the call goes on without.
    pub(super) fn tolerate(&self, error: &Error) {
        self.count(Event::Error);
        tracing::debug!(cache = self.name(), %error, "going on without Redis");
    }
}
