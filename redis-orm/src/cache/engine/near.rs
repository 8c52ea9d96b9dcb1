//! Copies of entries in this process, kept right by the servers' invalidations.
//!
//! An invalidation does not look for the copies that it concerns. It moves a counter that the key
//! hashes to, and a copy is good only while that counter stands where it stood before the read.
//! So an invalidation that overtakes the reply is not lost.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use foldhash::fast::RandomState;
use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{OptionsBuilder, Weighter};
use redis::{Cmd, PushInfo, PushKind, Value};

use super::{Content, Slot};
use crate::Db;
use crate::cache::schema::Schema;
use crate::conn::{Heartbeat, Observer, Redis};

const COUNTERS: usize = 1 << 16;

/// How often the tracking connections are asked for a sign of life.
const HEARTBEAT: Duration = Duration::from_millis(250);

/// How long copies are served after the last heartbeat that was answered.
const TRUST: Duration = Duration::from_secs(1);

pub(super) struct Near {
    tracker: Arc<Tracker>,
    copies: Cache<Box<str>, Kept, ByRows, RandomState>,
}

#[derive(Clone)]
struct Kept {
    content: Content,
    stamp: Stamp,
    /// By the tracker's clock. A server may be late to notice that a key has expired.
    deadline: u64,
}

#[derive(Clone)]
struct ByRows;

impl Weighter<Box<str>, Kept> for ByRows {
    fn weight(&self, _: &Box<str>, copy: &Kept) -> u64 {
        copy.content.elements().len().max(1) as u64
    }
}

/// Where a key's counter stood.
#[derive(Clone, Copy)]
pub(super) struct Stamp {
    counter: usize,
    reading: u32,
}

impl Near {
    pub(super) fn new(db: &Db, schema: &Schema) -> Option<Self> {
        if schema.near == 0 {
            return None;
        }
        // Shards would divide the room, and a long list would fit in none.
        let options = OptionsBuilder::new()
            .shards(1)
            .weight_capacity(schema.near)
            .build();
        let options = options.expect("the capacity is set");
        let tracker = db.state::<OnceLock<Arc<Tracker>>>();
        Some(Self {
            tracker: tracker.get_or_init(|| Tracker::new(db.redis())).clone(),
            copies: Cache::with_options(
                options,
                ByRows,
                RandomState::default(),
                DefaultLifecycle::default(),
            ),
        })
    }

    pub(super) fn redis(&self) -> &Redis {
        &self.tracker.redis
    }

    pub(super) fn get(&self, slot: &Slot) -> Option<Content> {
        let (copy, tracker) = (self.copies.get(slot.id())?, &self.tracker);
        let unchanged = tracker.changes.reading(copy.stamp.counter) == copy.stamp.reading;
        (unchanged && tracker.now() < copy.deadline.min(tracker.trusted_until.load(SeqCst)))
            .then_some(copy.content)
    }

    /// Call it before the read whose result goes to [`keep`](Self::keep).
    pub(super) fn stamp(&self, slot: &Slot) -> Stamp {
        self.tracker.keep_beating();
        let counter = self.tracker.changes.counter(slot.key().as_bytes());
        Stamp {
            counter,
            reading: self.tracker.changes.reading(counter),
        }
    }

    pub(super) fn keep(&self, slot: &Slot, stamp: Stamp, content: &Content, schema: &Schema) {
        let ttl = if matches!(content, Content::Absent) {
            schema.missing_ttl
        } else {
            schema.ttl
        };
        let deadline = self.tracker.now() + ttl.as_millis() as u64 / 20;
        self.copies.insert(
            slot.id().into(),
            Kept {
                content: content.clone(),
                stamp,
                deadline,
            },
        );
    }

    pub(super) fn forget(&self, slot: &Slot) {
        self.tracker.changes.note(slot.key().as_bytes());
    }

    pub(super) fn forget_all(&self) {
        self.tracker.changes.note_all();
    }
}

/// Drops this process's copies of these Redis keys, without waiting for the server to say so.
pub(super) fn forget_keys(db: &Db, keys: &[String]) {
    if let Some(tracker) = db.state::<OnceLock<Arc<Tracker>>>().get() {
        keys.iter()
            .for_each(|key| tracker.changes.note(key.as_bytes()));
    }
}

/// The tracking connections, which all near caches of a `Db` share.
struct Tracker {
    redis: Redis,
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
    fn now(&self) -> u64 {
        self.epoch.elapsed().as_millis() as u64
    }

    fn horizon(&self) -> u64 {
        self.now() + TRUST.as_millis() as u64
    }

    fn keep_beating(self: &Arc<Self>) {
        if self.heartbeat.revive(self, HEARTBEAT, Self::beat) {
            // Nothing vouches for the copies from before.
            self.changes.note_all();
            self.trusted_until.store(self.horizon(), SeqCst);
        }
    }

    /// An answer comes after every invalidation that was sent before its question.
    async fn beat(self: Arc<Self>) {
        let until = self.horizon();
        if self.redis.ping().await {
            self.trusted_until.store(until, SeqCst);
        }
    }
}

struct Changes {
    by_key: Box<[AtomicU32]>,
    to_all: AtomicU32,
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
