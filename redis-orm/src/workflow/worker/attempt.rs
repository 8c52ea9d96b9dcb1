//! One attempt at one task, on the caller's runtime.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::try_join_all;
use tokio::sync::OnceCell;

use super::claim::{Claim, OUTAGE_PAUSE};
use super::repertoire::Needs;
use super::verdict::Verdict;
use crate::base::error::panic_message;
use crate::base::token;
use crate::workflow::declare::{Arguments, Step, Values};
use crate::workflow::items::StoredJob;
use crate::workflow::job::{Signal, describe};
use crate::workflow::limits::millis;
use crate::workflow::output::Outcome;
use crate::workflow::record::{Field, damaged};
use crate::workflow::store::STOCK;
use crate::workflow::{JobContext, JobError, JobResult, fatal, limits};
use crate::{Error, Result};

/// Where doubling stops, unless the first wait is longer.
const LONGEST_BACKOFF: u64 = 3_600_000;

/// What came with a claim.
pub(super) enum Supplies {
    /// The inputs and the outputs that the run's graph has the job use. The worker's code may use others.
    Job(Field, Vec<Field>),
    /// The item, and the values that all items of its fan-out share.
    Item(Vec<u8>, Arc<OnceCell<Values>>),
}

/// The verdict on a fault that is Redis's and not the job's.
fn put_off(error: &JobError) -> Verdict {
    Verdict::Later(millis(OUTAGE_PAUSE * 4), limits::clipped(describe(error)))
}

/// The library's own error behind a job's, if there is one. A cache's origin is the user's code, so
/// its errors are looked through. Whatever else wraps an outage has done part of its work.
fn library_error(error: &JobError) -> Option<&Error> {
    let mut errors = error.chain().filter_map(|cause| cause.downcast_ref());
    errors.find(|error| !matches!(error, Error::Origin { .. }))
}

impl Claim {
    /// Runs the task. `began` is called once its values are at hand.
    pub(super) async fn run(self: &Arc<Self>, supplies: Supplies, began: impl FnOnce()) -> Verdict {
        let cx = JobContext::new(self.clone());
        let attempt = AssertUnwindSafe(self.attempt(supplies, &cx, began));
        let ended = attempt.catch_unwind().await;
        self.flush().await;
        match ended {
            Ok(Ok(verdict)) => verdict,
            Ok(Err(error)) => self.judge(&error),
            Err(panic) => self.failure(format!("panicked: {}", panic_message(&*panic))),
        }
    }

    async fn attempt(
        &self,
        supplies: Supplies,
        cx: &JobContext,
        began: impl FnOnce(),
    ) -> JobResult<Verdict> {
        let (own, shared, item);
        let job = &self.served.jobs[self.position];
        let values = match supplies {
            Supplies::Job(input, outputs) => {
                (own, item) = (self.values(&job.needs, input, outputs).await?, None);
                &own
            }
            Supplies::Item(json, values) => {
                (shared, item) = (values, Some(json));
                Box::pin(shared.get_or_try_init(|| self.values(&job.item_needs, None, Vec::new())))
                    .await?
            }
        };
        let arguments = Arguments {
            values,
            job: &self.job().name,
            item: item.as_deref(),
            cx,
        };
        began();
        let step = (self.served.program.build)(job.code, &arguments)?;
        match step {
            Step::Perform(job) => job.await.map(Verdict::Succeeded),
            Step::FanOut(items) => {
                Box::pin(self.stopwatch.excusing(self.store_items(&items))).await
            }
            Step::Skip => Ok(Verdict::Skipped),
        }
    }

    /// Gathers what the job's expressions use, fetching whatever did not come with the claim.
    async fn values(
        &self,
        needs: &Needs,
        mut input: Field,
        mut outputs: Vec<Field>,
    ) -> JobResult<Values> {
        if needs.inputs && input.is_none() {
            input = Some(Box::pin(self.worker.store.input(self.run)).await?);
        }
        let definition = self.served.definition.clone();
        let mut values = Values::new(
            definition,
            self.run,
            input.as_deref().filter(|_| needs.inputs),
        )
        .map_err(fatal)?;
        let (inlined, mut missing) = (self.job().inlined_outputs(), Vec::new());
        for &used in &needs.outputs {
            let place = inlined.iter().position(|&position| position == used);
            match place.and_then(|place| outputs.get_mut(place)?.take()) {
                Some(json) => values.outputs.push((used, Outcome::Value(json))),
                None => missing.push(self.fetch(used)),
            }
        }
        if !missing.is_empty() {
            values.outputs.extend(try_join_all(missing).await?);
        }
        Ok(values)
    }

    async fn fetch(&self, position: usize) -> Result<(usize, Outcome)> {
        let job = StoredJob {
            store: &self.worker.store,
            run: self.run,
            definition: &self.served.definition,
            position,
        };
        Ok((position, job.outcome().await?.ok_or_else(damaged)?))
    }

    async fn store_items(&self, items: &[Vec<u8>]) -> JobResult<Verdict> {
        let mut stored = 0;
        while stored < items.len() {
            let rest = &items[stored..];
            let chunk = &rest[..limits::fitting(rest.iter().map(|item| (1, item.len())))];
            let fields = (stored..).map(|position| format!("v{position}"));
            let fields: Vec<_> = fields.zip(chunk).collect();
            stored = match self.insist(&STOCK, (stored, fields)).await {
                Err(error) if matches!(error.downcast_ref(), Some(Error::Full { .. })) => {
                    return Ok(put_off(&error));
                }
                stored => stored?,
            };
        }
        Ok(Verdict::FannedOut(stored))
    }

    fn judge(&self, error: &JobError) -> Verdict {
        match (Signal::of(error), library_error(error)) {
            (Some(Signal::Fatal(_)), _) => Verdict::Failed(limits::clipped(describe(error))),
            (Some(Signal::Later(delay)), _) => Verdict::Later(millis(*delay), String::new()),
            // To run the job again for free would repeat what these say has been done.
            (_, Some(Error::Unconfirmed { .. } | Error::PartlyStarted { .. })) => {
                self.failure(describe(error))
            }
            _ if self.cancellation.is_cancelled() => Verdict::HAND_BACK,
            (_, Some(cause)) if cause.is_outage() => put_off(error),
            _ => self.failure(describe(error)),
        }
    }

    /// The verdict on a failed attempt: a retry if any is left.
    pub(super) fn failure(&self, message: String) -> Verdict {
        let (job, message) = (self.job(), limits::clipped(message));
        tracing::warn!(run = %self.run, job = job.name, attempt = self.attempt, error = ?message, "attempt failed");
        if self.attempt > job.retries {
            return Verdict::Failed(message);
        }
        if job.fixed_backoff {
            return Verdict::Retry(job.backoff_ms, message);
        }
        let doubled = job
            .backoff_ms
            .saturating_mul(2_u64.saturating_pow(self.attempt - 1));
        let wait = doubled.min(LONGEST_BACKOFF.max(job.backoff_ms));
        Verdict::Retry(wait + token::number() % (wait / 4 + 1), message)
    }
}
