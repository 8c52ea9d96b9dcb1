//! A table without its Rust type, and reading its records by id.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use redis::{Cmd, Value};
use tracing::instrument::Instrumented;

use super::keys::Keys;
use super::limits;
use super::op::Op;
use super::row::Row;
use super::schema::Schema;
use crate::common::batch::Batcher;
use crate::conn::{Request, parse};
use crate::{Db, Result};

#[derive(Debug)]
pub(super) struct Engine {
    pub(super) keys: Keys,
    pub(super) schema: &'static Schema,
    /// From `with_ttl`.
    pub(super) ttl: Option<Duration>,
    pub(super) batcher: Batcher<Op, Vec<String>>,
    /// Whether the stored layout has been seen to be this program's.
    verified: AtomicBool,
}

impl Engine {
    pub(super) fn new(db: &Db, schema: &'static Schema) -> Self {
        let keys = Keys::new(
            db,
            schema.options.name,
            &schema.layout,
            schema.options.shards,
        );
        Self {
            keys,
            schema,
            ttl: None,
            batcher: Batcher::default(),
            verified: AtomicBool::new(false),
        }
    }

    pub(super) fn with_ttl(&self, ttl: Duration) -> Self {
        Self {
            keys: self.keys.clone(),
            schema: self.schema,
            ttl: Some(ttl),
            batcher: Batcher::default(),
            verified: self.is_verified().into(),
        }
    }

    pub(super) fn traced<F: Future>(&self, call: &'static str, future: F) -> Instrumented<F> {
        self.keys.traced(call, future)
    }

    pub(super) fn is_verified(&self) -> bool {
        self.verified.load(Relaxed)
    }

    pub(super) fn set_verified(&self) {
        if !self.is_verified() {
            self.verified.store(true, Relaxed);
        }
    }

    /// A script checks the layout of its own shard, which may have none yet. So a sharded table asks the first.
    pub(super) async fn verify_shards(&self) -> Result<()> {
        if self.keys.shards() > 1 {
            self.read_all(Vec::new()).await?;
        }
        Ok(())
    }

    /// Sends plain reads. Until the table's layout has been seen, it is asked for in the same round trip.
    async fn read_all(&self, mut requests: Vec<Request>) -> Result<Vec<Value>> {
        let asks = !self.is_verified();
        requests.extend(asks.then(|| self.keys.read_layout()));
        let replies = self.keys.db.redis().send_all(requests).await;
        let mut replies: Vec<Value> = replies.into_iter().collect::<Result<_>>()?;
        if asks {
            match parse::<Option<String>>(replies.pop().unwrap_or_default())? {
                Some(stored) if stored != self.keys.layout => {
                    return Err(self.keys.mismatch(&stored));
                }
                Some(_) => self.set_verified(),
                None => {}
            }
        }
        Ok(replies)
    }

    async fn read(&self, request: Request) -> Result<Value> {
        if self.is_verified() {
            return self.keys.db.redis().send(request).await;
        }
        Ok(Box::pin(self.read_all(vec![request]))
            .await?
            .pop()
            .unwrap_or_default())
    }

    fn read_fields(&self, id: &str) -> Request {
        let mut read = Cmd::with_capacity(self.schema.names.len() + 2, 192);
        read.arg("HMGET")
            .arg(self.keys.record(id))
            .arg(&self.schema.names);
        Request::read(read)
    }

    pub(super) async fn get(&self, id: &str) -> Result<Option<Row>> {
        Row::from_reply(self.read(self.read_fields(id)).await?)
    }

    pub(super) async fn get_many(&self, ids: &[String]) -> Result<Vec<Option<Row>>> {
        let mut rows = Vec::with_capacity(ids.len());
        for ids in ids.chunks(limits::PAGE * 4) {
            for reply in self
                .read_all(ids.iter().map(|id| self.read_fields(id)).collect())
                .await?
            {
                rows.push(Row::from_reply(reply)?);
            }
        }
        Ok(rows)
    }

    /// `None` for a missing record, and `Some(None)` for one with no deadline.
    pub(super) async fn lifetime(&self, id: &str) -> Result<Option<Option<Duration>>> {
        let ask = redis::cmd("PTTL").arg(self.keys.record(id)).take();
        let millis: i64 = parse(self.read(Request::read(ask)).await?)?;
        Ok((millis != -2).then(|| millis.try_into().ok().map(Duration::from_millis)))
    }
}
