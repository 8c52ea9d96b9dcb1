//! Overwriting a record without losing the JSON members that this program does not know.
//!
//! The script refuses an upsert that could lose one. Only then is the stored record read.

use std::sync::Arc;

use super::op::{Kind, Op, Ttl};
use super::retry::Backoff;
use super::send;
use super::shared::Shared;
use crate::model::schema::encoded::Encoded;
use crate::model::store::engine::Engine;
use crate::{Error, Result};

pub(crate) struct Upsert {
    pub(crate) record: Encoded,
    pub(crate) ttl: Ttl,
}

impl Upsert {
    /// The op for a first attempt.
    pub(crate) fn op(&self, engine: &Engine) -> Op {
        Op::put(engine.schema, Kind::Upsert, &self.record, self.ttl)
    }

    /// The op for an attempt after a conflict. It reads the stored record, and takes over its unknown members.
    pub(super) async fn merged_op(&mut self, engine: &Engine) -> Result<Op> {
        let (schema, record) = (engine.schema, &mut self.record);
        let stored = engine.get(&record.id).await?.unwrap_or_default();
        for (at, reread) in schema.json_fields() {
            let kept = record.keep_unknown_members(at, reread, &stored);
            kept.map_err(|reason| schema.unstorable(&record.id, schema.names[at], reason))?;
        }
        Ok(Op::put_over(
            schema,
            Kind::Upsert,
            record,
            self.ttl,
            &stored,
        ))
    }

    pub(crate) async fn apply(&mut self, table: &Arc<Shared>) -> Result<()> {
        let engine = &table.engine;
        let (mut op, mut backoff) = (self.op(engine), Backoff::new(engine.timeout));
        loop {
            match table.submit(op).await {
                Err(Error::Conflict { .. }) if backoff.again().await => {}
                outcome => return outcome.map(drop),
            }
            op = Box::pin(self.merged_op(engine)).await?;
        }
    }

    /// Gives the error that [`apply`](Self::apply) would, and changes nothing.
    pub(crate) async fn check(&mut self, engine: &Engine) -> Result<()> {
        let (mut op, mut backoff) = (self.op(engine), Backoff::new(engine.timeout));
        loop {
            match send::check(engine, &op).await {
                Err(Error::Conflict { .. }) if backoff.again().await => {}
                outcome => return outcome,
            }
            op = self.merged_op(engine).await?;
        }
    }
}
