//! The functions that a worker runs around each job.

use std::fmt;
use std::future::poll_fn;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::Poll;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::claim::Claim;
use crate::Db;
use crate::base::error::panic_message;
use crate::workflow::define::{JobError, JobResult, Notes};
use crate::workflow::store::Verdict;
use crate::workflow::types::RunId;

type Hook = dyn Fn(JobInfo, NextJob) -> BoxFuture<'static, JobResult<Performed>> + Send + Sync;

/// A worker's functions, the outermost first.
#[derive(Clone)]
pub(super) struct Hooks(Vec<Arc<Hook>>);

/// The attempt that a function given to [`Worker::around`](crate::Worker::around) is around.
#[derive(Clone)]
pub struct JobInfo {
    pub(super) claim: Arc<Claim>,
    pub(super) waited: Duration,
    #[cfg_attr(
        not(feature = "opentelemetry"),
        expect(dead_code, reason = "only spans read them")
    )]
    pub(super) notes: Arc<Notes>,
}

/// The job, inside any functions that were given to [`Worker::around`](crate::Worker::around) later.
#[must_use = "the job runs only if `run` is awaited"]
pub struct NextJob {
    info: JobInfo,
    /// How many of the worker's functions are around it.
    depth: usize,
    job: BoxFuture<'static, JobResult<Verdict>>,
}

/// The output of a job that has succeeded. Only [`NextJob::run`] gives one.
pub struct Performed(Verdict);

/// Holds an attempt at the point where its statement has been evaluated, and only the job itself is left.
#[derive(Default)]
pub(super) struct Gate {
    is_reached: AtomicBool,
}

impl Hooks {
    /// Those of the cargo features that are on.
    pub(super) fn built_in() -> Self {
        Self(vec![
            #[cfg(feature = "opentelemetry")]
            Arc::new(|job, next| super::spans::in_span(job, next).boxed()),
            #[cfg(feature = "metrics")]
            Arc::new(|job, next| super::metering::timed(job, next).boxed()),
        ])
    }

    pub(super) fn push(&mut self, hook: Arc<Hook>) {
        self.0.push(hook);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Gate {
    /// Is pending once, which is when [`run`] hands the attempt to the hooks.
    pub(super) async fn pass(&self) {
        poll_fn(|_| {
            if self.is_reached.swap(true, Relaxed) {
                Poll::Ready(())
            } else {
                Poll::Pending
            }
        })
        .await;
    }
}

/// Runs an attempt up to its gate, and the rest of it inside the hooks. The job borrows from the
/// attempt, so this is how a hook comes to own it. An attempt that runs no job never reaches the gate.
pub(super) async fn run(
    info: JobInfo,
    gate: &Gate,
    mut attempt: BoxFuture<'static, JobResult<Verdict>>,
) -> JobResult<Verdict> {
    let ended = poll_fn(|cx| match attempt.poll_unpin(cx) {
        Poll::Pending if gate.is_reached.load(Relaxed) => Poll::Ready(None),
        poll => poll.map(Some),
    });
    if let Some(ended) = ended.await {
        return ended;
    }
    let next = NextJob {
        info,
        depth: 0,
        job: attempt,
    };
    next.run().await.map(|Performed(verdict)| verdict)
}

impl NextJob {
    /// Runs the job. A panic in it comes back as an error.
    pub async fn run(self) -> JobResult<Performed> {
        let info = self.info.clone();
        if let Some(hook) = info.claim.worker.hooks.0.get(self.depth) {
            return hook(
                info.clone(),
                Self {
                    depth: self.depth + 1,
                    ..self
                },
            )
            .await;
        }
        match AssertUnwindSafe(self.job).catch_unwind().await {
            Ok(ended) => ended.map(Performed),
            Err(panic) => Err(JobError::new(Panicked(panic_message(&*panic).to_owned()))),
        }
    }
}

/// A job's panic, on its way out through the hooks.
#[derive(Debug, thiserror::Error)]
#[error("panicked: {0}")]
pub(super) struct Panicked(String);

impl JobInfo {
    /// The job's name in its workflow.
    pub fn name(&self) -> &str {
        &self.claim.job().name
    }

    /// The workflow's stored name.
    pub fn workflow(&self) -> &str {
        &self.claim.graph.definition.graph.name
    }

    /// The job's queue.
    pub fn queue(&self) -> &str {
        &self.claim.job().queue
    }

    /// The run's id.
    pub fn run_id(&self) -> RunId {
        self.claim.task.run
    }

    /// The position of the item, in a fan-out.
    pub fn item(&self) -> Option<usize> {
        self.claim.task.item
    }

    /// The number of this attempt, from 1.
    pub fn attempt(&self) -> u32 {
        self.claim.attempt
    }

    /// How long the job was ready before a worker took it. It is as exact as this machine's clock agrees with the server's.
    pub fn waited(&self) -> Duration {
        self.waited
    }

    /// The scope of the run.
    pub fn db(&self) -> &Db {
        self.claim.source.store.db()
    }
}

impl fmt::Debug for JobInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JobInfo")
            .field("workflow", &self.workflow())
            .field("name", &self.name())
            .field("run_id", &self.run_id())
            .field("attempt", &self.attempt())
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for NextJob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("NextJob").field(&self.info).finish()
    }
}

impl fmt::Debug for Performed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Performed")
    }
}

impl fmt::Debug for Hooks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Hooks").field(&self.0.len()).finish()
    }
}
