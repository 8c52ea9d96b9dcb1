//! One attempt at one task, on the caller's runtime, and the verdict on it.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::try_join_all;

use super::claim::Claim;
use super::fan_outs::SharedValues;
use super::matching::Needs;
use crate::base::error::panic_message;
use crate::base::token;
use crate::workflow::define::{
    Arguments, Directive, JobContext, JobError, JobResult, Outcome, Values, Work, describe, fatal,
};
use crate::workflow::store::{Inlined, StoredJob, Verdict, damaged};
use crate::workflow::types::limits;
use crate::workflow::types::time::millis;
use crate::{Error, Result};

/// How long a job waits to run again after a fault that was Redis's.
const OUTAGE_DELAY_MS: u64 = 1000;

/// The wait at which a retry's backoff stops doubling, unless its first wait is longer.
const LONGEST_BACKOFF: u64 = 3_600_000;

/// The verdict on a fault that is Redis's and not the job's.
fn put_off(error: &JobError) -> Verdict {
    Verdict::Later(OUTAGE_DELAY_MS, limits::clipped(describe(error)))
}

/// The library's own error behind a job's, if there is one. A cache's origin is the user's code, so
/// its errors are looked through. Whatever else wraps an outage has done part of its work.
fn library_error(error: &JobError) -> Option<&Error> {
    let mut errors = error.chain().filter_map(|cause| cause.downcast_ref());
    errors.find(|error| !matches!(error, Error::Origin { .. }))
}

impl Claim {
    /// Runs the task. An item comes with the `shared` values of its fan-out. `began` is called once the
    /// task's values are at hand.
    pub(super) async fn attempt(
        self: &Arc<Self>,
        inlined: Inlined,
        shared: Option<SharedValues>,
        began: impl FnOnce(),
    ) -> Verdict {
        let cx = JobContext::new(self.clone());
        let attempt = AssertUnwindSafe(self.perform(inlined, shared, &cx, began));
        let ended = attempt.catch_unwind().await;
        self.flush().await;
        match ended {
            Ok(Ok(verdict)) => verdict,
            Ok(Err(error)) => self.judge(&error),
            Err(panic) => self.failure(format!("panicked: {}", panic_message(&*panic))),
        }
    }

    async fn perform(
        &self,
        mut inlined: Inlined,
        shared: Option<SharedValues>,
        cx: &JobContext,
        began: impl FnOnce(),
    ) -> JobResult<Verdict> {
        let (job, item) = (&self.graph.jobs[self.task.position], inlined.item.take());
        let own;
        let values = match &shared {
            Some(shared) => {
                Box::pin(shared.get_or_try_init(|| self.values(&job.item_needs, inlined))).await?
            }
            None => {
                own = self.values(&job.needs, inlined).await?;
                &own
            }
        };
        let arguments = Arguments {
            values,
            job: &self.job().name,
            item: item.as_deref(),
            cx,
        };
        began();
        let (key, work) = match (self.graph.code.build)(job.code, &arguments)? {
            Work::Keyed(key, work) => (key, *work),
            work => (String::new(), work),
        };
        if self.job().limit.is_some()
            && matches!(work, Work::Perform(_))
            && let Some(parked) = Box::pin(self.pass_limit(&key)).await?
        {
            return Ok(parked);
        }
        match work {
            Work::Perform(job) => job.await.map(Verdict::Succeeded),
            Work::Keyed(..) => unreachable!("a job has one limit"),
            Work::FanOut(items) => {
                Box::pin(self.stopwatch.paused_during(self.store_items(&items))).await
            }
            Work::Skip => Ok(Verdict::Skipped),
        }
    }

    /// Gathers what the job's expressions use, fetching whatever did not come with the claim.
    async fn values(&self, needs: &Needs, mut inlined: Inlined) -> JobResult<Values> {
        let inputs = match inlined.inputs.take() {
            _ if !needs.inputs => None,
            Some(inputs) => Some(inputs),
            None => Some(Box::pin(self.origin.store.input(self.task.run)).await?),
        };
        let definition = self.graph.definition.clone();
        let mut values =
            Values::new(definition, self.task.run, inputs.as_deref()).map_err(fatal)?;
        let mut missing = Vec::new();
        for &used in &needs.outputs {
            match inlined.take_output(self.job(), used) {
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
            store: &self.origin.store,
            run: self.task.run,
            definition: &self.graph.definition,
            position,
        };
        Ok((position, job.outcome().await?.ok_or_else(damaged)?))
    }

    async fn store_items(&self, items: &[Vec<u8>]) -> JobResult<Verdict> {
        let mut stored = 0;
        while stored < items.len() {
            let storing = || self.origin.store.store_items(&self.task, items, stored);
            stored = match self.until_answered(storing).await {
                Err(error) if matches!(error.downcast_ref(), Some(Error::Full { .. })) => {
                    return Ok(put_off(&error));
                }
                stored => stored?,
            };
        }
        Ok(Verdict::FannedOut(stored))
    }

    /// The verdict on an attempt that gave an error.
    fn judge(&self, error: &JobError) -> Verdict {
        match (Directive::of(error), library_error(error)) {
            (Some(Directive::Fatal(_)), _) => Verdict::Failed(limits::clipped(describe(error))),
            (Some(Directive::Later(delay)), _) => {
                Verdict::Later(millis(*delay).max(1), String::new())
            }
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
        tracing::warn!(run = %self.task.run, job = job.name, attempt = self.attempt, error = ?message, "attempt failed");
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
