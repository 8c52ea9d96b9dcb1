//! Hearing from the servers which keys have changed.
//!
//! An invalidation does not look for the copies that it concerns. It moves a counter that the key
//! hashes to, and a copy is good only while that counter stands where it stood before the read.
//! So an invalidation that overtakes the reply is not lost.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use foldhash::fast::RandomState;
use redis::{Cmd, PushInfo, PushKind, RedisError, Value};

use crate::conn::{Heartbeat, Observer, Redis};

const COUNTERS: usize = 1 << 16;

/// How often the tracking connections are asked for a sign of life.
const HEARTBEAT: Duration = Duration::from_millis(250);

/// How long copies are served after the last heartbeat that was answered.
const TRUST: Duration = Duration::from_secs(1);

/// Where a key's counter stood.
#[derive(Clone, Copy)]
pub(crate) struct Stamp {
    counter: usize,
    reading: u32,
}

/// The one [`Tracker`] of a `Db` and its scopes, from `db.state()`. It starts with the first copy.
///
/// A writer tells it what it has changed, so that this process reads its own writes without
/// waiting for the server's invalidation.
#[derive(Default)]
pub(crate) struct Tracking(OnceLock<Arc<Tracker>>);

impl Tracking {
    pub(super) fn start(&self, redis: &Redis) -> Arc<Tracker> {
        self.0.get_or_init(|| Tracker::new(redis)).clone()
    }

    /// Whether anything may have been kept.
    pub(crate) fn has_started(&self) -> bool {
        self.0.get().is_some()
    }

    /// Drops every copy of what these Redis keys hold.
    pub(crate) fn forget<'a>(&self, keys: impl IntoIterator<Item = &'a str>) {
        if let Some(tracker) = self.0.get() {
            keys.into_iter()
                .for_each(|key| tracker.changes.note(key.as_bytes()));
        }
    }

    pub(crate) fn forget_all(&self) {
        if let Some(tracker) = self.0.get() {
            tracker.changes.note_all();
        }
    }
}

/// The connections that servers send invalidations to, and what has come on them.
pub(super) struct Tracker {
    pub(super) redis: Redis,
    changes: Arc<Changes>,
    epoch: Instant,
    trusted_until: AtomicU64,
    heartbeat: Heartbeat,
}

impl Tracker {
    fn new(redis: &Redis) -> Arc<Self> {
        let changes = Arc::new(Changes {
            by_key: (0..COUNTERS).map(|_| AtomicU32::new(0)).collect(),
            to_all: AtomicU32::new(0),
            untracked: AtomicBool::new(false),
            hasher: RandomState::default(),
        });
        Arc::new(Self {
            redis: redis.observed(changes.clone()),
            changes,
            epoch: Instant::now(),
            trusted_until: AtomicU64::new(0),
            heartbeat: Heartbeat::default(),
        })
    }

    /// Milliseconds on a clock of its own.
    pub(super) fn now(&self) -> u64 {
        self.epoch.elapsed().as_millis() as u64
    }

    /// Call it before the read of `key` whose result is to be kept.
    pub(super) fn stamp(self: &Arc<Self>, key: &str) -> Stamp {
        if !self.is_off() {
            self.keep_beating();
        }
        let counter = self.changes.counter(key.as_bytes());
        let reading = self.changes.reading(counter);
        Stamp { counter, reading }
    }

    /// Whether what was read after `stamp` may still be served, until a `deadline` by [`now`](Self::now).
    pub(super) fn vouches_for(&self, stamp: Stamp, deadline: u64) -> bool {
        self.is_unchanged(stamp) && self.now() < deadline.min(self.trusted_until.load(SeqCst))
    }

    pub(super) fn is_unchanged(&self, stamp: Stamp) -> bool {
        self.changes.reading(stamp.counter) == stamp.reading
    }

    /// Whether a server has refused to say what changes. No copy may be kept from then on.
    pub(super) fn is_off(&self) -> bool {
        self.changes.untracked.load(SeqCst)
    }

    /// Until when copies can be trusted, if every invalidation sent before now has arrived.
    fn horizon(&self) -> u64 {
        self.now() + TRUST.as_millis() as u64
    }

    fn keep_beating(self: &Arc<Self>) {
        if self.heartbeat.revive(self, HEARTBEAT, Self::beat) {
            // Invalidations may have been missed while there was no heartbeat.
            self.changes.note_all();
            self.trusted_until.store(self.horizon(), SeqCst);
        }
    }

    /// Pings the servers. A reply comes after every invalidation that was sent before the ping.
    async fn beat(self: Arc<Self>) {
        let until = self.horizon();
        if !self.is_off() && self.redis.ping().await {
            self.trusted_until.store(until, SeqCst);
        }
    }
}

/// The counters that invalidations move. A key's reading is the sum of its own and the common one.
struct Changes {
    by_key: Box<[AtomicU32]>,
    to_all: AtomicU32,
    untracked: AtomicBool,
    hasher: RandomState,
}

impl Changes {
    fn counter(&self, key: &[u8]) -> usize {
        self.hasher.hash_one(key) as usize % COUNTERS
    }

    fn reading(&self, counter: usize) -> u32 {
        self.by_key[counter]
            .load(SeqCst)
            .wrapping_add(self.to_all.load(SeqCst))
    }

    fn note(&self, key: &[u8]) {
        self.by_key[self.counter(key)].fetch_add(1, SeqCst);
    }

    fn note_all(&self) {
        self.to_all.fetch_add(1, SeqCst);
    }
}

impl Observer for Changes {
    fn greeting(&self) -> Option<Cmd> {
        Some(redis::cmd("CLIENT").arg("TRACKING").arg("ON").take())
    }

    fn greeting_refused(&self, server: &str, error: &RedisError) {
        if !self.untracked.swap(true, SeqCst) {
            tracing::warn!(server, %error, "`near` is off, since the server refuses CLIENT TRACKING");
        }
        self.note_all();
    }

    fn pushed(&self, push: PushInfo) {
        match (push.kind, push.data.first()) {
            (PushKind::Invalidate, Some(Value::Array(keys))) => {
                for key in keys {
                    if let Value::BulkString(key) = key {
                        self.note(key);
                    }
                }
            }
            (PushKind::Invalidate, _) => self.note_all(),
            _ => {}
        }
    }

    fn disconnected(&self) {
        self.note_all();
    }
}
