//! One attempt at one task, on the caller's runtime, and the verdict on it.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::try_join_all;

use super::around::{self, Gate, JobInfo, Panicked};
use super::claim::Claim;
use super::matching::Needs;
use crate::base::error::panic_message;
use crate::base::token;
use crate::workflow::define::{
    Arguments, Directive, JobContext, JobError, JobResult, Notes, Outcome, Values, Work, describe,
    fatal,
};
use crate::workflow::store::{Inlined, ProgressChange, StoredJob, TaskReply, Verdict, damaged};
use crate::workflow::types::time::millis;
use crate::workflow::types::{JobAction, JobKind, limits};
use crate::{Error, Result};

/// How long a job waits to run again after a fault that was Redis's.
const OUTAGE_DELAY_MS: u64 = 1000;

/// How many outages a job may meet for free while its worker meets none.
const FREE_OUTAGES: u64 = 10;

/// For how long after one of its own calls has failed a worker excuses every outage of its jobs.
const OUTAGE_REMEMBERED: Duration = Duration::from_secs(30);

/// The wait at which a retry's backoff stops doubling, unless its first wait is longer.
const LONGEST_BACKOFF: u64 = 3_600_000;

/// The verdict on a fault that is Redis's and not the job's.
pub(super) fn put_off(error: &JobError) -> Verdict {
    Verdict::Later(OUTAGE_DELAY_MS, limits::clipped(describe(error)))
}

/// The library's own error behind a job's, if there is one. A cache's origin is the user's code, so
/// its errors are looked through. Whatever else wraps an outage has done part of its work.
fn library_error(error: &JobError) -> Option<&Error> {
    let mut errors = error.chain().filter_map(|cause| cause.downcast_ref());
    errors.find(|error| !matches!(error, Error::Origin { .. }))
}

impl Claim {
    /// Runs the task. `began` is called once its values are at hand.
    pub(super) async fn attempt(
        self: &Arc<Self>,
        inlined: Inlined,
        began: impl FnOnce(),
    ) -> Verdict {
        let attempt = AssertUnwindSafe(self.perform(inlined, began));
        let ended = attempt.catch_unwind().await;
        self.flush().await;
        match ended {
            Ok(Ok(verdict)) => verdict,
            Ok(Err(error)) => Box::pin(self.judge(&error)).await,
            Err(panic) => self.failure(format!("panicked: {}", panic_message(&*panic))),
        }
    }

    async fn perform(
        self: &Arc<Self>,
        mut inlined: Inlined,
        began: impl FnOnce(),
    ) -> JobResult<Verdict> {
        let (job, item) = (&self.graph.jobs[self.task.position], inlined.item.take());
        let needs = if item.is_some() {
            &job.item_needs
        } else {
            &job.needs
        };
        let ready_at = inlined.ready_at;
        let values = self.values(needs, inlined).await?;
        let (cx, notes) = (
            JobContext::new(self.clone()),
            self.task.run.may_have_notes().then(|| Notes::of(&values)),
        );
        notes.iter().for_each(|notes| cx.read_notes(notes));
        began();
        if self.worker.hooks.is_empty() {
            return self.work(&values, item.as_deref(), &cx, None).await;
        }
        let info = JobInfo {
            claim: self.clone(),
            waited: ready_at
                .and_then(|time| time.elapsed().ok())
                .unwrap_or_default(),
            notes: Arc::new(notes.unwrap_or_default()),
        };
        let gate = Arc::new(Gate::default());
        let (claim, its_gate) = (self.clone(), gate.clone());
        let work = Box::pin(async move {
            claim
                .work(&values, item.as_deref(), &cx, Some(&its_gate))
                .await
        });
        Box::pin(around::run(info, &gate, work)).await
    }

    /// Evaluates the job's statement, and does what that says.
    async fn work(
        &self,
        values: &Values,
        item: Option<&[u8]>,
        cx: &JobContext,
        gate: Option<&Gate>,
    ) -> JobResult<Verdict> {
        let arguments = Arguments {
            values,
            job: &self.job().name,
            item,
            cx,
            only_awaited: false,
        };
        let lists_items = self.job().kind == JobKind::FanOut && item.is_none();
        if self.job().action != JobAction::Run && !lists_items {
            return Box::pin(self.await_statement(arguments)).await;
        }
        let (key, work) = match self.evaluate(&arguments)? {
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
            Work::Perform(job) => {
                if let Some(gate) = gate {
                    gate.pass().await;
                }
                job.await.map(Verdict::Succeeded)
            }
            Work::Keyed(..) => unreachable!("a job has one limit"),
            Work::FanOut(items) => {
                Box::pin(self.stopwatch.paused_during(self.store_items(&items))).await
            }
            Work::Await(_) | Work::Until(_) | Work::Start(_) => unreachable!("those are awaited"),
            Work::Skip => Ok(Verdict::Skipped),
        }
    }

    /// What the worker's code makes of the task's statement.
    pub(super) fn evaluate<'a>(&'a self, arguments: &Arguments<'a>) -> JobResult<Work<'a>> {
        self.graph
            .code
            .state
            .build(self.graph.jobs[self.task.position].code, arguments)
    }

    /// Gathers what the job's expressions use, fetching whatever did not come with the claim.
    async fn values(&self, needs: &Needs, mut inlined: Inlined) -> JobResult<Values> {
        let (run, definition) = (self.task.run, self.graph.definition.clone());
        let needs_inputs = needs.inputs || run.may_have_notes();
        let inputs = inlined.inputs.take().filter(|_| needs_inputs);
        let mut values = Values::new(definition, run, inputs.as_deref()).map_err(fatal)?;
        if needs_inputs && inputs.is_none() {
            let fetch = async {
                values
                    .read_inputs(&self.source.store.input(run).await?)
                    .map_err(fatal)
            };
            let inputs =
                Box::pin(self.worker.values.inputs.get_or_insert_async(&run, fetch)).await?;
            values.inputs = Some(inputs);
        }
        let mut missing = Vec::new();
        for &used in &needs.outputs {
            match inlined.take_output(self.job(), used) {
                Some(json) => values.outputs.push((used, Arc::new(Outcome::Value(json)))),
                None => missing.push(self.fetch(used)),
            }
        }
        if !missing.is_empty() {
            values.outputs.extend(try_join_all(missing).await?);
        }
        Ok(values)
    }

    async fn fetch(&self, position: usize) -> Result<(usize, Arc<Outcome>)> {
        let job = StoredJob {
            store: &self.source.store,
            run: self.task.run,
            definition: &self.graph.definition,
            position,
        };
        let fetch = async { job.outcome().await?.map(Arc::new).ok_or_else(damaged) };
        let key = (self.task.run, position);
        Ok((
            position,
            self.worker
                .values
                .outputs
                .get_or_insert_async(&key, fetch)
                .await?,
        ))
    }

    async fn store_items(&self, items: &[Vec<u8>]) -> JobResult<Verdict> {
        let mut stored = 0;
        while stored < items.len() {
            let storing = || self.source.store.store_items(&self.task, items, stored);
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
    async fn judge(&self, error: &JobError) -> Verdict {
        match (Directive::of(error), library_error(error)) {
            (Some(Directive::Fatal(_)), _) => Verdict::Failed(limits::clipped(describe(error))),
            (Some(Directive::Later(delay)), _) => {
                Verdict::Later(millis(*delay).max(1), String::new())
            }
            // To run the job again for free would repeat what these say has been done.
            (_, Some(Error::Unconfirmed { .. } | Error::PartlyStarted { .. })) => {
                self.failure(describe(error))
            }
            _ if error.is::<Panicked>() => self.failure(describe(error)),
            _ if self.cancellation.is_cancelled() => Verdict::HAND_BACK,
            (_, Some(cause)) if cause.is_outage() && self.is_excused().await => put_off(error),
            _ => self.failure(describe(error)),
        }
    }

    /// Whether an outage that the job met is Redis's fault. It is the job's own once it has met many that
    /// its worker did not, as when it asks for more than its link can carry in time.
    async fn is_excused(&self) -> bool {
        if self.worker.met_outage_within(OUTAGE_REMEMBERED) {
            return true;
        }
        let counting = self
            .source
            .store
            .progress(&self.task, ProgressChange::Outage);
        let Ok(TaskReply::Wanted(count)) = self.stopwatch.paused_during(counting).await else {
            return true;
        };
        String::from_utf8_lossy(&count)
            .parse()
            .is_ok_and(|count: u64| count <= FREE_OUTAGES)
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
