//! A table whose fields are known, without their Rust types, and reading its records by id.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use redis::{Cmd, ServerError, Value};

use super::copies::Copies;
use super::reclaim::Reclaim;
use super::shards::Shards;
use crate::conn::{Request, parse};
use crate::model::schema::limits;
use crate::model::schema::row::Row;
use crate::model::schema::spec::Schema;
use crate::{Db, Error, Result};

/// What `PTTL` gives for a key that is not there.
pub(super) const NO_KEY: i64 = -2;

/// One model's table in one namespace.
#[derive(Debug)]
pub(crate) struct Engine {
    pub(crate) shards: Shards,
    pub(crate) schema: &'static Schema,
    pub(crate) timeout: Duration,
    pub(crate) copies: Copies,
    /// Whether a script may reach only its own table, or those of its scope.
    one_slot: bool,
    /// Whether the `Db` lets the server evict records that have a lifetime.
    pub(crate) allows_eviction: bool,
    /// Whether the stored layout has been seen to be this program's.
    verified: AtomicBool,
}

impl Engine {
    /// `M` is the model's type, which no other type may share a default name with.
    pub(crate) fn new<M: 'static>(db: &Db, schema: &'static Schema) -> Self {
        let options = &schema.options;
        let mut shards = Shards::new(db, options.name, &schema.layout, options.shards);
        if options.is_default_name
            && let Err(clash) = db.check_default_name::<M>("model", options.name)
        {
            shards.refuse(clash);
        }
        Self {
            shards,
            schema,
            timeout: db.settings().timeout,
            copies: Copies::of::<M>(db, options.near),
            one_slot: db.settings().one_slot,
            allows_eviction: db.settings().allow_eviction,
            verified: AtomicBool::new(false),
        }
    }

    /// Refuses a model with a relation that its scripts could not keep.
    pub(crate) fn check_relations(&self) -> Result<()> {
        let (name, is_apart) = (
            &self.shards.name,
            self.one_slot && !self.shards.namespace.is_scope(),
        );
        match self
            .schema
            .relations()
            .find(|(_, relation)| is_apart && relation.target != name)
        {
            None => Ok(()),
            Some((index, relation)) => Err(Error::Refused {
                reason: format!(
                    "{name} has `on_delete` on `{}`, and {} is in another cluster slot; open both tables in one `db.scope(..)`",
                    index.about.name, relation.target
                ),
            }),
        }
    }

    pub(crate) fn is_verified(&self) -> bool {
        self.verified.load(Relaxed)
    }

    pub(crate) fn set_verified(&self) {
        if !self.is_verified() {
            self.verified.store(true, Relaxed);
        }
    }

    /// Checks the layout of a sharded table in its first shard. A script checks only its own shard,
    /// which may be empty and so have none.
    pub(crate) async fn verify_shards(&self) -> Result<()> {
        if self.shards.is_sharded() {
            self.read_all(Vec::new()).await?;
        }
        Ok(())
    }

    /// Sends plain reads. Until the table's layout has been seen, it is asked for in the same round trip.
    async fn read_all(&self, mut requests: Vec<Request>) -> Result<Vec<Result<Value>>> {
        let asks = !self.is_verified();
        requests.extend(asks.then(|| Request::read(self.shards.layout_command(0))));
        let mut replies = self.shards.redis()?.send_all(requests).await;
        if let Some(reply) = replies.pop_if(|_| asks) {
            match parse::<Option<String>>(reply?)? {
                Some(stored) if stored != self.shards.layout => {
                    return Err(self.shards.mismatch(&stored));
                }
                Some(_) => self.set_verified(),
                None => {}
            }
        }
        Ok(replies)
    }

    async fn read(&self, request: Request) -> Result<Value> {
        if self.is_verified() {
            return self.shards.redis()?.send(request).await;
        }
        Box::pin(self.read_all(vec![request])).await?.swap_remove(0)
    }

    pub(super) fn read_fields(&self, id: &str) -> Request {
        let mut read = Cmd::with_capacity(self.schema.names.len() + 2, 192);
        read.arg("HMGET")
            .arg(self.shards.keys.record(id))
            .arg(&self.schema.names);
        Request::read(read)
    }

    pub(crate) async fn get(&self, id: &str) -> Result<Option<Row>> {
        let row = row_in(self.read(self.read_fields(id)).await)?;
        if row.is_none() {
            self.note_missing(&[id]).await;
        }
        Ok(row)
    }

    pub(crate) async fn get_many(&self, ids: &[String]) -> Result<Vec<Option<Row>>> {
        let mut rows = Vec::with_capacity(ids.len());
        for ids in ids.chunks(limits::PAGE * 4) {
            let reads = ids.iter().map(|id| self.read_fields(id)).collect();
            let mut missing = Vec::new();
            for (id, reply) in ids.iter().zip(self.read_all(reads).await?) {
                let row = row_in(reply)?;
                missing.extend((row.is_none() && self.allows_eviction).then_some(&**id));
                rows.push(row);
            }
            self.note_missing(&missing).await;
        }
        Ok(rows)
    }

    /// The time that a record has left: `None` if it is missing, and `Some(None)` if it has no deadline.
    pub(crate) async fn lifetime(&self, id: &str) -> Result<Option<Option<Duration>>> {
        let ask = Request::read(Cmd::pttl(self.shards.keys.record(id)));
        let millis: i64 = parse(self.read(ask).await?)?;
        if millis == NO_KEY {
            self.note_missing(&[id]).await;
            return Ok(None);
        }
        Ok(Some(millis.try_into().ok().map(Duration::from_millis)))
    }

    /// Takes records that the server may have evicted out of the indexes, and so out of counts.
    pub(super) async fn note_missing(&self, ids: &[&str]) {
        if self.allows_eviction && !ids.is_empty() {
            // The read has its answer, whatever becomes of this.
            _ = Box::pin(Reclaim { ids }.send(&self.shards)).await;
        }
    }
}

/// The record in the reply to an `HMGET`.
pub(super) fn row_in(reply: Result<Value>) -> Result<Option<Row>> {
    let is_wrong_type = |error: &ServerError| error.code() == "WRONGTYPE";
    match reply {
        Err(Error::Server { source, .. }) if source.downcast_ref().is_some_and(is_wrong_type) => {
            Ok(Some(Row::not_a_hash()))
        }
        reply => Row::from_reply(reply?),
    }
}
