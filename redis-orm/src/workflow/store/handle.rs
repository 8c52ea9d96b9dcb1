//! The handle on one scope's runs: its keys, its layout, and the way that its scripts are called.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};

use redis::{FromRedisValue, ServerError};

use super::keys::Keys;
use crate::base::key::{spread, unescape_text};
use crate::conn::{Lifetime, Redis, Request, Script, ScriptCall};
use crate::workflow::types::RunId;
use crate::{Db, Error, Result};

pub(super) const FORMAT: &str = "2";

/// What all handles on one scope share.
pub(super) struct Scope {
    pub(super) keys: Keys,
    /// The stored number of partitions, or 0 until it has been seen. Every script checks the number,
    /// so a stale one does no harm.
    pub(super) partitions: AtomicU8,
    /// Unless it is the root, the number that decides which partition has all its runs.
    home: Option<u64>,
    /// Held while this process upgrades the scope, so that it does so once.
    upgrading: tokio::sync::Mutex<()>,
}

impl Scope {
    pub(super) fn of(db: &Db) -> Arc<Self> {
        db.handle_state::<Store, _>("", || {
            let keys = Keys::of(db.namespace());
            Self {
                home: keys.is_scope().then(|| spread(&keys.path)),
                keys,
                partitions: AtomicU8::new(0),
                upgrading: Default::default(),
            }
        })
    }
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
    pub(super) fn new(db: &Db, scope: Arc<Scope>, partitions: u8) -> Self {
        let layout = [FORMAT, "/", itoa::Buffer::new().format(partitions)].concat();
        Self(Arc::new(Parts {
            db: db.clone(),
            redis: db.redis().clone(),
            scope,
            partitions,
            layout,
        }))
    }

    /// The same store over connections of its own, for another runtime.
    pub(crate) fn independent(&self) -> Self {
        Self(Arc::new(Parts {
            redis: self.0.redis.independent(),
            ..Parts::clone(&self.0)
        }))
    }

    /// The store of a scope inside this one that is of this format, by its path from the root.
    pub(crate) fn nested(&self, path: &str) -> Self {
        let db = self.nested_db(path);
        Self(Arc::new(Parts {
            scope: Scope::of(&db),
            db,
            ..Parts::clone(&self.0)
        }))
    }

    fn nested_db(&self, path: &str) -> Db {
        let names = path
            .get(self.path().len()..)
            .unwrap_or_default()
            .split('/')
            .skip(1);
        names.fold(self.db().clone(), |db, name| db.scope(unescape_text(name)))
    }

    /// The scopes inside this one that have workflows, at any depth. It scans the server's keys.
    pub(crate) async fn nested_scopes(&self) -> Result<Vec<Db>> {
        let (mut paths, mut scan) = (
            BTreeSet::new(),
            self.redis().scan(self.keys().nested_pattern()),
        );
        while let Some(keys) = scan.next_page().await? {
            paths.extend(
                keys.iter()
                    .filter_map(|key| self.keys().path_of(key))
                    .map(str::to_owned),
            );
        }
        Ok(paths.iter().map(|path| self.nested_db(path)).collect())
    }

    pub(super) fn upgrading(&self) -> &tokio::sync::Mutex<()> {
        &self.0.scope.upgrading
    }

    pub(crate) fn db(&self) -> &Db {
        &self.0.db
    }

    /// The scope's path from the root, where it is empty.
    pub(crate) fn path(&self) -> &str {
        &self.keys().path
    }

    /// The partitions that hold this scope's runs: all for the root, and one for any other.
    pub(crate) fn partitions(&self) -> RangeInclusive<u8> {
        self.partition_of(0)..=self.partition_of(u64::from(self.0.partitions) - 1)
    }

    pub(crate) fn all_partitions(&self) -> RangeInclusive<u8> {
        0..=self.0.partitions - 1
    }

    /// The one of [`partitions`](Self::partitions) that a number falls in.
    pub(crate) fn partition_of(&self, number: u64) -> u8 {
        (self.0.scope.home.unwrap_or(number) % u64::from(self.0.partitions)) as u8
    }

    pub(crate) fn partition_of_run(&self, id: RunId) -> u8 {
        self.partition_of(id.partition().into())
    }

    pub(super) fn redis(&self) -> &Redis {
        &self.0.redis
    }

    pub(super) fn keys(&self) -> &Keys {
        &self.0.scope.keys
    }

    pub(super) fn layout(&self) -> &str {
        &self.0.layout
    }

    pub(super) fn catalogue(&self) -> &str {
        &self.keys().catalogue
    }

    /// The key of the scope's hash in a partition, which also starts its other keys there.
    pub(crate) fn stem(&self, partition: u8) -> String {
        self.keys().stem(partition)
    }

    /// Notes that this store's layout is now the stored one.
    pub(super) fn remember_layout(&self) {
        let seen = &self.0.scope.partitions;
        seen.store(self.0.partitions, Ordering::Relaxed);
    }

    pub(super) fn on_key(&self, script: &'static Script, key: &str) -> ScriptCall<'_> {
        self.0.redis.script(script, [key]).arg(&self.0.layout)
    }

    pub(super) fn on_catalogue(&self, script: &'static Script) -> ScriptCall<'_> {
        self.on_key(script, self.catalogue())
    }

    pub(super) fn on_partition(&self, script: &'static Script, partition: u8) -> ScriptCall<'_> {
        self.on_key(script, &self.stem(partition))
    }

    pub(super) fn on_run(&self, script: &'static Script, id: RunId) -> ScriptCall<'_> {
        self.on_partition(script, self.partition_of_run(id))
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
    pub(super) fn explain(&self, error: Error) -> Error {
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
pub(super) fn agree(layout: &str, asked: Option<u8>) -> Result<u8> {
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
