//! One attempt at one task, on the caller's runtime.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::try_join_all;
use redis::{FromRedisValue, ToRedisArgs};
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use super::repertoire::{Needs, Served};
use super::stopwatch::Stopwatch;
use crate::base::error::panic_message;
use crate::base::millis::millis;
use crate::base::token;
use crate::conn::Script;
use crate::workflow::declare::{Arguments, Step, Values};
use crate::workflow::items::StoredJob;
use crate::workflow::job::Signal;
use crate::workflow::output::Outcome;
use crate::workflow::record::{Field, damaged};
use crate::workflow::store::{PROGRESS, STOCK, Store};
use crate::workflow::{
    GraphJob, JobContext, JobError, JobResult, RunId, WorkflowGraph, fatal, limits,
};
use crate::{Error, Result};

/// How long to wait before trying Redis again.
const OUTAGE_PAUSE: Duration = Duration::from_millis(250);

/// Where doubling stops, unless the first wait is longer.
const LONGEST_BACKOFF: u64 = 3_600_000;

/// A task that this worker holds.
pub(in crate::workflow) struct Claim {
    pub(in crate::workflow) store: Store,
    pub(in crate::workflow) run: RunId,
    pub(in crate::workflow) item: Option<usize>,
    pub(in crate::workflow) attempt: u32,
    pub(in crate::workflow) cancel: CancellationToken,
    /// The task's name in the scripts.
    pub(super) task: String,
    /// The token of the turn that claimed it, and then its lane.
    pub(super) lease: Arc<str>,
    pub(super) served: Arc<Served>,
    pub(super) position: usize,
    /// Started only if the job has a time-out.
    pub(super) stopwatch: Stopwatch,
}

/// What came with a claim.
pub(super) enum Supplies {
    /// The inputs and the outputs that the run's graph has the job use. The worker's code may use others.
    Job(Field, Vec<Field>),
    /// The item, and the values that all items of its fan-out share.
    Item(Vec<u8>, Arc<OnceCell<Values>>),
}

/// How an attempt ended. Delays are in milliseconds.
pub(super) enum Verdict {
    Succeeded(Vec<u8>),
    Skipped,
    FannedOut(usize),
    Failed(String),
    Retry(u64, String),
    /// No attempt is spent. The message may be empty.
    Later(u64, String),
}

impl Verdict {
    pub(super) const HAND_BACK: Self = Self::Later(0, String::new());

    /// For a fault that is Redis's and not the job's.
    fn put_off(error: &JobError) -> Self {
        let message = limits::clipped(format!("{error:#}"));
        Self::Later(millis(OUTAGE_PAUSE * 4), message)
    }
}

impl Claim {
    pub(in crate::workflow) fn graph(&self) -> &WorkflowGraph {
        &self.served.definition.graph
    }

    pub(in crate::workflow) fn job(&self) -> &GraphJob {
        &self.graph().jobs[self.position]
    }

    /// Waits for Redis, without the wait counting towards the job's time-out.
    pub(in crate::workflow) fn excusing<T>(
        &self,
        wait: impl Future<Output = T>,
    ) -> impl Future<Output = T> {
        self.stopwatch.excusing(wait)
    }

    /// Gives the checkpoint, as the action leaves it.
    pub(in crate::workflow) async fn store_progress(
        &self,
        action: impl ToRedisArgs,
    ) -> JobResult<Vec<u8>> {
        self.insist(&PROGRESS, action).await
    }

    /// Calls a script for this task until Redis answers.
    async fn insist<T: FromRedisValue>(
        &self,
        script: &'static Script,
        action: impl ToRedisArgs,
    ) -> JobResult<T> {
        let action = action.to_redis_args();
        loop {
            let call = self.store.on_partition(script, self.run.partition());
            let call = call.arg((&self.task, &self.lease[..token::LEN], &action));
            match self.store.write::<Option<(bool, T)>>(call).await {
                Ok(reply) => {
                    if !matches!(reply, Some((true, _))) {
                        self.cancel.cancel();
                    }
                    return Ok(reply.ok_or(Signal::Cancelled)?.1);
                }
                Err(error) if !error.is_outage() || self.cancel.is_cancelled() => {
                    return Err(error.into());
                }
                Err(_) => tokio::time::sleep(OUTAGE_PAUSE).await,
            }
        }
    }

    /// Runs the task. `began` is called once its values are at hand.
    pub(super) async fn run(self: &Arc<Self>, supplies: Supplies, began: impl FnOnce()) -> Verdict {
        let cx = JobContext::of(self.clone());
        let attempt = AssertUnwindSafe(self.attempt(supplies, &cx, began));
        let ended = attempt.catch_unwind().await;
        cx.flush().await;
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
            Step::FanOut(items) => Box::pin(self.excusing(self.store_items(&items))).await,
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
            input = Some(Box::pin(self.store.input(self.run)).await?);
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
            store: &self.store,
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
                    return Ok(Verdict::put_off(&error));
                }
                stored => stored?,
            };
        }
        Ok(Verdict::FannedOut(stored))
    }

    fn judge(&self, error: &JobError) -> Verdict {
        let message = || limits::clipped(format!("{error:#}"));
        let mut causes = error
            .chain()
            .filter_map(|cause| cause.downcast_ref::<Error>());
        match Signal::of(error) {
            Some(Signal::Fatal(_)) => Verdict::Failed(message()),
            Some(Signal::Later(delay)) => Verdict::Later(millis(*delay), String::new()),
            _ if self.cancel.is_cancelled() => Verdict::HAND_BACK,
            _ if causes.any(Error::is_outage) => Verdict::put_off(error),
            _ => self.failure(message()),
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
