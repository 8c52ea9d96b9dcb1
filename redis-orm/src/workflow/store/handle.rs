//! The handle on one scope's runs: its keys, its layout, and the way that its scripts are called.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};

use redis::{FromRedisValue, ServerError};

use crate::conn::{Lifetime, Redis, Request, Script, ScriptCall};
use crate::workflow::types::RunId;
use crate::{Db, Error, Result};

const FORMAT: &str = "1";
const DEFAULT_PARTITIONS: u8 = 16;

/// What all handles on one scope share.
struct Scope {
    /// The catalogue's key.
    catalogue: String,
    /// The stored number of partitions, or 0 until it has been seen. Every script checks the number,
    /// so a stale one does no harm.
    partitions: AtomicU8,
}

/// The runs of one scope. Opening one asks nothing of Redis once the scope's layout has been seen.
#[derive(Clone)]
pub(crate) struct Store(Arc<Parts>);

#[derive(Clone)]
struct Parts {
    db: Db,
    redis: Redis,
    scope: Arc<Scope>,
    partitions: u8,
    /// The format and the number of partitions, as every script takes them.
    layout: String,
}

impl Store {
    pub(crate) async fn open(db: &Db) -> Result<Self> {
        let scope = db.handle_state::<Self, _>("", || Scope {
            catalogue: db.namespace().tagged("w"),
            partitions: AtomicU8::new(0),
        });
        let mut partitions = scope.partitions.load(Ordering::Relaxed);
        if partitions == 0 {
            let asked = db.settings().run_partitions;
            partitions = asked.unwrap_or(DEFAULT_PARTITIONS);
            if let Some(layout) = read_field(db.redis(), &scope.catalogue, "layout").await? {
                partitions = agree(&layout, asked)?;
                scope.partitions.store(partitions, Ordering::Relaxed);
            }
        }
        Ok(Self(Arc::new(Parts {
            db: db.clone(),
            redis: db.redis().clone(),
            scope,
            partitions,
            layout: format!("{FORMAT}/{partitions}"),
        })))
    }

    /// The same store over connections of its own, for another runtime.
    pub(crate) fn independent(&self) -> Self {
        Self(Arc::new(Parts {
            redis: self.0.redis.independent(),
            ..Parts::clone(&self.0)
        }))
    }

    pub(crate) fn db(&self) -> &Db {
        &self.0.db
    }

    pub(crate) fn partitions(&self) -> RangeInclusive<u8> {
        0..=self.0.partitions - 1
    }

    /// The partition that a number falls in.
    pub(crate) fn partition_of(&self, number: u64) -> u8 {
        (number % u64::from(self.0.partitions)) as u8
    }

    pub(super) fn redis(&self) -> &Redis {
        &self.0.redis
    }

    /// The catalogue's key, which also starts the names of the channels.
    pub(super) fn catalogue(&self) -> &str {
        &self.0.scope.catalogue
    }

    /// The key of a partition's hash, which also starts its other keys.
    pub(super) fn stem(&self, partition: u8) -> String {
        let open_tag = self.catalogue().trim_end_matches('}');
        [open_tag, ":", itoa::Buffer::new().format(partition), "}"].concat()
    }

    /// Notes that this store's layout is now the stored one.
    pub(super) fn remember_layout(&self) {
        let seen = &self.0.scope.partitions;
        seen.store(self.0.partitions, Ordering::Relaxed);
    }

    pub(super) fn on_catalogue(&self, script: &'static Script) -> ScriptCall<'_> {
        let call = self.0.redis.script(script, [self.catalogue()]);
        call.arg(&self.0.layout)
    }

    pub(super) fn on_partition(&self, script: &'static Script, partition: u8) -> ScriptCall<'_> {
        let call = self.0.redis.script(script, [self.stem(partition)]);
        call.arg(&self.0.layout)
    }

    pub(super) fn on_run(&self, script: &'static Script, id: RunId) -> ScriptCall<'_> {
        self.on_partition(script, id.partition())
            .arg(id.text(&mut [0; RunId::LEN]))
    }

    /// Runs a script that stores nothing new, and so works whatever the server's eviction policy.
    pub(super) async fn run<T: FromRedisValue>(&self, call: ScriptCall<'_>) -> Result<T> {
        call.run().await.map_err(|error| self.explain(error))
    }

    /// Runs a script that stores something, unless the server might evict it.
    pub(super) async fn run_durably<T: FromRedisValue>(&self, call: ScriptCall<'_>) -> Result<T> {
        self.run(call.durable(Lifetime::Unlimited)).await
    }

    /// Turns a script's refusal of this store's layout into an error that says what to do.
    fn explain(&self, error: Error) -> Error {
        let Some(layout) = refusal(&error, "LAYOUT") else {
            return error;
        };
        self.0.scope.partitions.store(0, Ordering::Relaxed);
        agree(layout, Some(self.0.partitions))
            .err()
            .unwrap_or(error)
    }
}

pub(super) async fn read_field(redis: &Redis, key: &str, field: &str) -> Result<Option<String>> {
    let command = redis::cmd("HGET").arg(key).arg(field).take();
    redis.send(Request::read(command)).await
}

/// The number of partitions in a stored layout, if this program can use it.
fn agree(layout: &str, asked: Option<u8>) -> Result<u8> {
    let (format, partitions) = layout.split_once('/').unwrap_or((layout, ""));
    let stored = partitions.parse().ok();
    match (
        stored.filter(|&stored| format == FORMAT && stored > 0),
        asked,
    ) {
        (None, _) => Err(Error::Format {
            name: "the workflow catalogue".to_owned(),
            found: format.to_owned(),
        }),
        (Some(stored), Some(asked)) if stored != asked => Err(Error::Mismatch {
            name: "workflows".to_owned(),
            reason: format!(
                "runs are stored in {stored} partitions, and this `Db` uses {asked}; \
                 set `run_partitions({stored})`, or leave it out"
            ),
        }),
        (Some(stored), _) => Ok(stored),
    }
}

/// The details of a script's own error with this code.
pub(super) fn refusal<'a>(error: &'a Error, code: &str) -> Option<&'a str> {
    let Error::Server { source } = error else {
        return None;
    };
    let answer = source.downcast_ref::<ServerError>()?;
    (answer.code() == code).then(|| answer.details().unwrap_or_default())
}

/// Turns `NotFound` into `None`, for what may have been removed since it was listed.
pub(crate) fn if_found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::NotFound { .. }) => Ok(None),
        result => result.map(Some),
    }
}
