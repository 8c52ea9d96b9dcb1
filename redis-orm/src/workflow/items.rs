//! Reading what a job left: its outcome, its fan-out items and its error occurrences.

use std::ops::Range;
use std::time::SystemTime;

use redis::FromRedisValue;
use serde::Serialize;
use serde_json::value::RawValue;

use super::graph::Definition;
use super::monitor::rfc3339;
use super::output::Outcome;
use super::record::{self, Field, Record, Stage, damaged};
use super::store::{ITEMS, Store, not_found};
use super::{JobKind, JobMonitor, JobState, RunId, limits};
use crate::{Error, Result};

/// One item of a fan-out.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct ItemMonitor {
    /// Its place among the items, from 0.
    pub position: usize,
    /// The item, as JSON.
    pub item: Box<RawValue>,
    /// Its output as JSON, once it has succeeded.
    pub output: Option<Box<RawValue>>,
    /// Its state, attempts, errors and steps.
    #[serde(flatten)]
    pub job: JobMonitor,
}

/// A recoverable error that a tracked step gave.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Occurrence {
    /// The step's name.
    pub step: String,
    /// The key of the `track_each` item, as JSON.
    pub item: Option<String>,
    /// The position of the fan-out item whose step it was.
    pub position: Option<usize>,
    /// The error and its causes.
    pub message: String,
    /// When it happened.
    #[serde(serialize_with = "rfc3339")]
    pub at: SystemTime,
}

/// An [`Occurrence`]'s fields in order, as they are stored.
pub(super) type StoredOccurrence = (String, Option<String>, Option<usize>, String, u64);

/// An item's position, record, output, errors, steps and value.
type Row = (usize, Field, Field, Field, Field, Field);

pub(super) fn raw(json: &[u8]) -> Result<Box<RawValue>> {
    serde_json::from_slice(json).map_err(|_| damaged())
}

/// How a job or an item ended, if it has.
fn outcome(record: &Field, output: Field, errors: &Field) -> Result<Option<Outcome>> {
    let record = record.as_deref().map(Record::read).transpose()?;
    Ok(match record.map(|record| record.stage) {
        Some(Stage::Succeeded) => Some(Outcome::Value(output.unwrap_or_default())),
        Some(Stage::Skipped) => Some(Outcome::Skipped),
        Some(Stage::Failed) => {
            let last = record::errors(errors.as_deref())?.pop();
            Some(Outcome::Failed(last.ok_or_else(damaged)?.message))
        }
        _ => None,
    })
}

/// One job of one run.
#[derive(Clone, Copy)]
pub(super) struct StoredJob<'a> {
    pub(super) store: &'a Store,
    pub(super) run: RunId,
    pub(super) definition: &'a Definition,
    pub(super) position: usize,
}

impl StoredJob<'_> {
    /// What later jobs see of it, or `None` if they cannot run yet.
    pub(super) async fn outcome(self) -> Result<Option<Outcome>> {
        let job = &self.definition.graph.jobs[self.position];
        let fields = ["", "o", "e", "f"].map(|kind| format!("{kind}{}", self.position));
        let fields = self.store.snapshot(self.run, &fields).await?.fields;
        let [record, output, errors, fan] = fields.try_into().map_err(|_| damaged())?;
        if let Some(fan) = fan {
            if Record::read(&record.unwrap_or_default())?.stage != Stage::Succeeded {
                return Ok(None);
            }
            let total = record::fan(&fan)?.processed as usize;
            return self.item_outcomes(total).await.map(Some);
        }
        let lenient = job.allow_failure && job.kind != JobKind::FanOut;
        let outcome = outcome(&record, output, &errors)?;
        Ok(outcome.filter(|outcome| lenient || !matches!(outcome, Outcome::Failed(_))))
    }

    async fn item_outcomes(self, total: usize) -> Result<Outcome> {
        let mut items = Vec::new();
        while items.len() < total {
            let range = items.len()..items.len() + limits::PAGE;
            let rows: Vec<Row> = self.page("outputs", range).await?;
            if rows.is_empty() {
                return Err(damaged());
            }
            for (_, record, output, errors, ..) in rows {
                items.push(outcome(&record, output, &errors)?.ok_or_else(damaged)?);
            }
        }
        Ok(Outcome::Items(items))
    }

    /// `which` is `all` or `failed`.
    pub(super) async fn items(self, which: &str, range: Range<usize>) -> Result<Vec<ItemMonitor>> {
        let name = &self.definition.graph.jobs[self.position].name;
        let mut items = Vec::new();
        loop {
            let rows: Vec<Row> = self
                .page(which, range.start + items.len()..range.end)
                .await?;
            if rows.is_empty() {
                return Ok(items);
            }
            for (position, record, output, errors, steps, item) in rows {
                items.push(ItemMonitor {
                    position,
                    item: raw(&item.unwrap_or_default())?,
                    output: output.as_deref().map(raw).transpose()?,
                    job: JobMonitor::read(name, JobState::Pending, [&record, &errors, &steps])?,
                });
            }
        }
    }

    pub(super) async fn occurrences(self, range: Range<usize>) -> Result<Vec<Occurrence>> {
        let rows: Vec<String> = self.page("occurrences", range).await?;
        let read = |json: &String| {
            let (step, item, position, message, at): StoredOccurrence =
                serde_json::from_str(json).map_err(|_| damaged())?;
            Ok(Occurrence {
                step,
                item,
                position,
                message,
                at: record::time(at),
            })
        };
        rows.iter().map(read).collect()
    }

    async fn page<T: FromRedisValue>(self, what: &str, range: Range<usize>) -> Result<Vec<T>> {
        Error::check_size(range.len(), limits::PAGE, || "a page".to_owned())?;
        if range.is_empty() || range.start > limits::FAN_OUT {
            return Ok(Vec::new());
        }
        let call = self.store.on_run(&ITEMS, self.run);
        let call = call.arg((self.position, what, range.start, range.len()));
        let rows: Option<Vec<T>> = self.store.read(call).await?;
        rows.ok_or_else(|| not_found("run", self.run))
    }
}
