//! Overwriting a record without losing the JSON members that this program does not know, or its times.
//!
//! The script refuses an upsert that could lose either. Only then is the stored record read.

use std::sync::Arc;

use super::op::{Kind, Op, Ttl};
use super::retry::Backoff;
use super::send;
use super::shared::Shared;
use crate::model::schema::encoded::Encoded;
use crate::model::schema::row::Row;
use crate::model::schema::spec::Schema;
use crate::model::store::engine::Engine;
use crate::{Error, Result};

pub(crate) struct Upsert {
    pub(crate) record: Encoded,
    ttl: Ttl,
    /// The record's row before it took over any stored times.
    fresh: Option<Box<Row>>,
}

impl Upsert {
    pub(crate) fn new(record: Encoded, ttl: Ttl) -> Self {
        Self {
            record,
            ttl,
            fresh: None,
        }
    }

    /// Takes over the stored record's `created` time, and its `updated` time if nothing else changes.
    fn keep_stamps(&mut self, schema: &Schema, stored: &Row) -> Result<()> {
        let (id, fresh) = (
            self.record.id.clone(),
            &**self
                .fresh
                .get_or_insert_with(|| Box::new(self.record.row.clone())),
        );
        let mut row = fresh.clone();
        // A record that is gone or does not decode has no times to keep.
        if let Ok(old) = (schema.reencode)(&id, stored) {
            let is_same = |at: usize| match schema.fields[at].reread {
                Some(_) => json_of(fresh.get(at)) == json_of(old.row.get(at)),
                None => fresh.get(at) == old.row.get(at),
            };
            let changes = (0..schema.fields.len())
                .any(|at| !is_same(at) && schema.stamps().all(|stamp| stamp != at));
            for at in schema
                .options
                .created
                .into_iter()
                .chain(schema.options.updated.filter(|_| !changes))
            {
                row.set(at, old.row.get(at));
            }
        }
        self.record = (schema.reencode)(&id, &row)?;
        Ok(())
    }
    /// The op for a first attempt.
    pub(crate) fn op(&self, engine: &Engine) -> Op {
        Op::put(engine.schema, Kind::Upsert, &self.record, self.ttl)
    }

    /// The op for an attempt after a conflict. It reads the stored record, and takes over its unknown members.
    pub(super) async fn merged_op(&mut self, engine: &Engine) -> Result<Op> {
        let (schema, stored) = (
            engine.schema,
            engine.get(&self.record.id).await?.unwrap_or_default(),
        );
        if schema.has_stamps() {
            self.keep_stamps(schema, &stored)?;
        }
        let record = &mut self.record;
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

/// A JSON field as a value, in which the order of members does not count.
fn json_of(text: Option<&[u8]>) -> Option<serde_json::Value> {
    serde_json::from_slice(text?).ok()
}
