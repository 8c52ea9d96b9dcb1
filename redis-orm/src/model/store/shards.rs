//! Reaching a table's shards, with no knowledge of its fields.

use redis::FromRedisValue;
use tracing::instrument::{Instrument, Instrumented};

use super::keys::{DEADLINES, Keys, SCHEMA};
use crate::base::key::Namespace;
use crate::common::watch::{Followers, Watchable, WatchedShard};
use crate::conn::{Redis, Request, Script, ScriptCall};
use crate::model::schema::limits;
use crate::model::schema::model::Model;
use crate::model::schema::spec::FORMAT;
use crate::{Db, Error, Result};

/// A table's place in Redis. It holds no `Db`, so that a `Db` can hold it.
#[derive(Debug, Clone)]
pub(crate) struct Shards {
    pub(crate) name: String,
    /// The format, the number of shards and the kind of id, which every program must agree on.
    pub(crate) layout: String,
    pub(crate) keys: Keys,
    pub(crate) namespace: Namespace,
    pub(crate) is_cluster: bool,
    followers: Followers,
    /// The connection, or else the error that every call gives.
    redis: Result<Redis>,
}

impl Shards {
    pub(crate) fn new(db: &Db, name: &str, layout: &str, count: usize) -> Self {
        Self {
            name: name.to_owned(),
            layout: layout.to_owned(),
            keys: Keys::new(db.namespace(), name, count),
            namespace: db.namespace().clone(),
            is_cluster: db.redis().is_cluster(),
            followers: Followers::of(db),
            redis: Ok(db.redis().clone()),
        }
    }

    /// A table of the same namespace that has no shards, as the tables of a relation have none.
    pub(crate) fn beside(&self, name: &str) -> Self {
        Self {
            name: name.to_owned(),
            layout: String::new(),
            keys: Keys::new(&self.namespace, name, 1),
            ..self.clone()
        }
    }

    /// The table that is stored under this name, if there is one.
    pub(crate) async fn find(db: &Db, name: &str) -> Result<Option<Self>> {
        let unknown = Self::new(db, name, "", 1);
        let Some(layout) = unknown.stored_layout(0).await? else {
            return Ok(None);
        };
        let (count, _) = parse_layout(&layout).ok_or_else(|| unknown.mismatch(&layout))?;
        Ok(Some(Self::new(db, name, &layout, count)))
    }

    /// Makes every call give this error.
    pub(super) fn refuse(&mut self, error: Error) {
        self.redis = Err(error);
    }

    pub(crate) fn redis(&self) -> Result<&Redis> {
        self.redis.as_ref().map_err(Error::clone)
    }

    /// Call it after any script that may have changed a record of the shard, whatever its result.
    pub(crate) fn note_write(&self, shard: usize) {
        self.followers.note_write(self.keys.stem(shard));
    }

    /// The number of each shard.
    pub(crate) fn each(&self) -> std::ops::Range<usize> {
        0..self.keys.shards()
    }

    pub(crate) fn is_sharded(&self) -> bool {
        self.keys.shards() > 1
    }

    /// The span of a call on this table.
    pub(crate) fn span(&self, call: &'static str) -> tracing::Span {
        tracing::debug_span!("table", name = self.name, call)
    }

    pub(crate) fn traced<F: Future>(&self, call: &'static str, future: F) -> Instrumented<F> {
        future.instrument(self.span(call))
    }

    /// Sends a command that is safe to repeat.
    pub(crate) async fn read<T: FromRedisValue>(&self, command: redis::Cmd) -> Result<T> {
        self.redis()?.send(Request::read(command)).await
    }

    /// Starts a call to a script on one shard. `KEYS[1]` is the shard's schema key, and `ARGV[1]` the layout.
    pub(crate) fn script(&self, script: &'static Script, shard: usize) -> Result<ScriptCall<'_>> {
        let keys = [self.keys.key(shard, SCHEMA)];
        Ok(self.redis()?.script(script, keys).arg(&self.layout))
    }

    pub(super) fn layout_command(&self, shard: usize) -> redis::Cmd {
        redis::Cmd::hget(self.keys.key(shard, SCHEMA), "layout")
    }

    /// The layout that a shard has, unless it has no keys.
    pub(crate) async fn stored_layout(&self, shard: usize) -> Result<Option<String>> {
        self.read(self.layout_command(shard)).await
    }

    /// The error for a table that is `stored` in another layout.
    pub(crate) fn mismatch(&self, stored: &str) -> Error {
        let name = self.name.clone();
        let (Some((shards, id)), Some((our_shards, our_id))) =
            (parse_layout(stored), parse_layout(&self.layout))
        else {
            let found = stored.split(' ').next().unwrap_or_default().to_owned();
            return Error::Format {
                name: format!("the table {name}"),
                found,
            };
        };
        let difference = if shards == our_shards {
            format!("the table's ids are of kind `{id}`, and this program's of kind `{our_id}`")
        } else {
            format!(
                "the table is stored with `shards = {shards}`, and this program declares `shards = {our_shards}`"
            )
        };
        let reason = format!(
            "{difference}; declare the same, or copy the records to a table with another `name`"
        );
        Error::Mismatch { name, reason }
    }
}

#[diagnostic::do_not_recommend]
impl<M: Model> Watchable for M {
    fn __shards(db: &Db) -> Vec<WatchedShard> {
        let options = &M::__schema().options;
        let keys = Keys::new(db.namespace(), options.name, options.shards);
        let shard = |shard| WatchedShard::new(keys.stem(shard), SCHEMA, DEADLINES);
        (0..keys.shards()).map(shard).collect()
    }
}

/// The number of shards and the kind of id, if the format is this release's.
fn parse_layout(layout: &str) -> Option<(usize, &str)> {
    let (shards, id) = layout
        .strip_prefix(FORMAT)?
        .strip_prefix(' ')?
        .split_once(' ')?;
    Some((
        shards
            .parse()
            .ok()
            .filter(|shards| (1..=limits::SHARDS).contains(shards))?,
        id,
    ))
}
