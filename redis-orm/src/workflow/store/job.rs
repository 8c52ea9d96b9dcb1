//! Reading what a job left: its outcome, its fan-out's items and its error occurrences.

use std::ops::Range;

use serde_json::value::RawValue;

use super::constants::PageOf;
use super::handle::Store;
use super::monitor::job_monitor;
use super::packed::{self, Field, Record, TaskState, damaged};
use super::scripts::ItemRow;
use crate::Result;
use crate::workflow::define::{Definition, Outcome};
use crate::workflow::types::{ItemMonitor, JobKind, JobState, Occurrence, RunId, limits};

/// Stored JSON, once it has been checked.
pub(crate) fn raw(json: &[u8]) -> Result<Box<RawValue>> {
    serde_json::from_slice(json).map_err(|_| damaged())
}

/// How a job or an item ended, if it has.
fn outcome(record: &Field, output: Field, errors: &Field) -> Result<Option<Outcome>> {
    let record = record.as_deref().map(Record::read).transpose()?;
    Ok(match record.map(|record| record.state) {
        Some(TaskState::Succeeded) => Some(Outcome::Value(output.unwrap_or_default())),
        Some(TaskState::Skipped) => Some(Outcome::Skipped),
        Some(TaskState::TimedOut) => Some(Outcome::TimedOut),
        Some(TaskState::Failed) => {
            let last = packed::errors(errors.as_deref())?.pop();
            Some(Outcome::Failed(last.ok_or_else(damaged)?.message))
        }
        _ => None,
    })
}

/// One job of one run.
#[derive(Clone, Copy)]
pub(crate) struct StoredJob<'a> {
    pub(crate) store: &'a Store,
    pub(crate) run: RunId,
    pub(crate) definition: &'a Definition,
    pub(crate) position: usize,
}

impl StoredJob<'_> {
    /// What later jobs see of it, or `None` if they cannot run yet.
    pub(crate) async fn outcome(self) -> Result<Option<Outcome>> {
        let job = &self.definition.graph.jobs[self.position];
        let fields = ["", "o", "e", "f"].map(|kind| format!("{kind}{}", self.position));
        let fields = self.store.snapshot(self.run, &fields).await?.fields;
        let [record, output, errors, fan_out] = fields.try_into().map_err(|_| damaged())?;
        if let Some(fan_out) = fan_out {
            if Record::read(&record.unwrap_or_default())?.state != TaskState::Succeeded {
                return Ok(None);
            }
            let total = packed::fan_out(&fan_out)?.processed as usize;
            return self.item_outcomes(total).await.map(Some);
        }
        let allowed_to_fail = job.allow_failure && job.kind != JobKind::FanOut;
        let outcome = outcome(&record, output, &errors)?;
        Ok(outcome.filter(|outcome| allowed_to_fail || !matches!(outcome, Outcome::Failed(_))))
    }

    async fn item_outcomes(self, total: usize) -> Result<Outcome> {
        let mut items = Vec::new();
        while items.len() < total {
            let range = items.len()..items.len() + limits::PAGE;
            let rows = self.rows(PageOf::Outputs, range).await?;
            if rows.is_empty() {
                return Err(damaged());
            }
            for row in rows {
                items.push(outcome(&row.record, row.output, &row.errors)?.ok_or_else(damaged)?);
            }
        }
        Ok(Outcome::Items(items))
    }

    /// A range of all the items, or of the failed ones. A range with large items takes several calls.
    pub(crate) async fn items(self, page: PageOf, range: Range<usize>) -> Result<Vec<ItemMonitor>> {
        let name = &self.definition.graph.jobs[self.position].name;
        let mut items = Vec::new();
        loop {
            let rows = self
                .rows(page, range.start + items.len()..range.end)
                .await?;
            if rows.is_empty() {
                return Ok(items);
            }
            for ItemRow {
                position,
                record,
                output,
                errors,
                steps,
                item,
                child,
            } in rows
            {
                items.push(ItemMonitor {
                    position,
                    item: raw(&item.unwrap_or_default())?,
                    output: output.as_deref().map(raw).transpose()?,
                    job: job_monitor(name, JobState::Pending, [&record, &errors, &steps, &child])?,
                });
            }
        }
    }

    pub(crate) async fn occurrences(self, range: Range<usize>) -> Result<Vec<Occurrence>> {
        self.store.occurrences(self.run, self.position, range).await
    }

    async fn rows(self, page: PageOf, range: Range<usize>) -> Result<Vec<ItemRow>> {
        self.store
            .item_rows(self.run, self.position, page, range)
            .await
    }
}
