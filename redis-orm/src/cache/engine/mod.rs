//! The one protocol behind single entries, batches and lists. `lua/lib/entry.lua` states its rule.

mod call;
mod clear;
mod codec;
mod gates;
mod load;
mod look;
#[cfg_attr(not(feature = "near"), path = "no_near.rs")]
mod near;
mod scripts;
mod slot;
mod write;

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Semaphore;

pub(crate) use clear::clear_keys;
pub use codec::Codec;
pub(super) use codec::{Content, Kind, Shared};
pub(super) use load::Loader;
pub(super) use look::Look;
pub(super) use slot::{Keys, LIST, Slot, TOP};
pub(super) use write::Writing;

use super::schema::Schema;
use super::stats::Counters;
use crate::base::error::{BoxError, Cause};
use crate::{Db, Error, Result};
use gates::Gates;
use near::Near;

/// How long a lease or an intent outlasts a process that has died.
const LEASE: Duration = Duration::from_secs(5);

/// How often both are renewed while the origin works.
const RENEWAL: Duration = Duration::from_secs(1);

/// The most keys in one call.
const LARGEST_BATCH: usize = 10_000;

/// How many loads run at once when Redis cannot coordinate them.
const DIRECT_LOADS: usize = 64;

pub(super) struct Engine {
    db: Db,
    pub(super) schema: Schema,
    pub(super) keys: Keys,
    pub(super) counters: Counters,
    codec: Codec,
    near: Option<Near>,
    /// By token, whoever here is loading under a lease or watching another process's.
    leases: Gates<()>,
    /// By slot, the last load that went to the origin without a lease.
    direct: Gates<Option<load::Round>>,
    direct_permits: Semaphore,
    announced: Mutex<Option<Instant>>,
}

impl Engine {
    pub(super) fn new(db: &Db, schema: Schema, codec: Codec) -> Arc<Self> {
        Arc::new(Self {
            db: db.clone(),
            keys: Keys::new(db.namespace(), &schema.name),
            counters: Counters::default(),
            codec,
            near: Near::new(db, &schema),
            leases: Gates::default(),
            direct: Gates::default(),
            direct_permits: Semaphore::new(DIRECT_LOADS),
            announced: Mutex::default(),
            schema,
        })
    }

    pub(super) fn with_timeout(&self, timeout: Duration) -> Arc<Self> {
        let schema = Schema {
            timeout,
            ..self.schema.clone()
        };
        Self::new(&self.db, schema, self.codec)
    }

    pub(super) fn name(&self) -> &str {
        &self.schema.name
    }

    pub(super) fn span(&self, call: &str) -> tracing::Span {
        tracing::debug_span!("cache.write", cache = self.name(), call)
    }

    pub(super) fn check_batch(&self, keys: usize) -> Result<()> {
        Error::check_size(keys, LARGEST_BATCH, || {
            format!("a batch of {}", self.name())
        })
    }

    /// The origin's fault, in a call about `slot`.
    pub(super) fn origin_error(&self, slot: Option<&Slot>, source: impl Into<BoxError>) -> Error {
        self.counters.errors.add();
        Error::Origin {
            cache: self.name().to_owned(),
            key: slot.map(|slot| self.keys.label(slot)).unwrap_or_default(),
            source: Cause::new(source),
        }
    }

    /// Notes a failure that the call goes on without.
    fn tolerate(&self, error: &Error) {
        self.counters.errors.add();
        tracing::debug!(cache = self.name(), %error, "going on without Redis");
    }
}
