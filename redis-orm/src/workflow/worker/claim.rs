//! A task that this worker holds, and what its job stores while it runs.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::mpsc::UnboundedSender;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::around::Hooks;
use super::message::Message;
use super::permit::Permit;
use super::places::LentPlaces;
use super::registry::ServedGraph;
use super::settings::OUTAGE_PAUSE;
use super::stopwatch::Stopwatch;
use super::values::FetchedValues;
use crate::workflow::define::{Directive, EndedStep, Host, Identity, JobResult};
use crate::workflow::store::{HeldTask, ProgressChange, Store, TaskReply};
use crate::workflow::types::{GraphJob, Occurrence, limits};
use crate::{Db, Result};

/// What all of a worker's jobs share.
pub(super) struct WorkerShared {
    /// The caller's runtime, on which jobs run.
    pub(super) runtime: Handle,
    pub(super) coordinator: UnboundedSender<Message>,
    pub(super) lent: LentPlaces,
    pub(super) lease: Duration,
    pub(super) skip_delays: bool,
    pub(super) values: FetchedValues,
    pub(super) hooks: Hooks,
    /// When a call of the coordinator's last failed.
    pub(super) last_outage: Mutex<Option<Instant>>,
}

impl WorkerShared {
    pub(super) fn met_outage_within(&self, time: Duration) -> bool {
        self.last_outage
            .lock()
            .is_some_and(|at| at.elapsed() < time)
    }
}

/// Where a task was claimed.
#[derive(Clone)]
pub(super) struct Source {
    /// The run's scope, over the connections of the caller's `Db` and not the coordinator's.
    pub(super) store: Store,
    /// The id of the coordinator's `Partition`.
    pub(super) partition: u64,
}

/// A task that this worker holds.
pub(super) struct Claim {
    pub(super) worker: Arc<WorkerShared>,
    pub(super) source: Source,
    /// Counts the worker's claims, and names this one in messages to the coordinator.
    pub(super) number: u64,
    pub(super) graph: Arc<ServedGraph>,
    pub(super) task: HeldTask,
    /// The number of this attempt, from 1.
    pub(super) attempt: u32,
    pub(super) cancellation: CancellationToken,
    /// Started only if the job has a time-out.
    pub(super) stopwatch: Stopwatch,
    pub(super) permit: Mutex<Option<Arc<Permit>>>,
    activity: Mutex<Activity>,
}

/// What the job has under way.
#[derive(Default)]
struct Activity {
    /// The write that the last `total_steps` began.
    storing_total: Option<BackgroundWrite>,
    /// How many runs it is waiting for.
    waits: usize,
}

/// A write on a task of its own, which is not sent again once this is dropped.
struct BackgroundWrite(JoinHandle<()>);

impl BackgroundWrite {
    async fn finish(mut self) {
        let _ = (&mut self.0).await;
    }
}

impl Drop for BackgroundWrite {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Claim {
    pub(super) fn new(
        worker: Arc<WorkerShared>,
        source: Source,
        number: u64,
        graph: Arc<ServedGraph>,
        task: HeldTask,
        attempt: u32,
    ) -> Self {
        Self {
            worker,
            source,
            number,
            graph,
            task,
            attempt,
            cancellation: CancellationToken::new(),
            stopwatch: Stopwatch::default(),
            permit: Mutex::default(),
            activity: Mutex::default(),
        }
    }

    pub(super) fn job(&self) -> &GraphJob {
        &self.graph.definition.graph.jobs[self.task.position]
    }

    /// Waits until the last `total_steps` is stored.
    pub(super) async fn flush(&self) {
        let storing = self.activity.lock().storing_total.take();
        if let Some(storing) = storing {
            self.stopwatch.paused_during(storing.finish()).await;
        }
    }

    /// Ends what the job has in the background, since the job itself is being dropped.
    pub(super) fn abandon(&self) {
        self.cancellation.cancel();
        self.activity.lock().storing_total = None;
    }

    /// Repeats a call for this task until Redis answers. The job is signalled if the reply says that it
    /// is no longer wanted.
    pub(super) async fn until_answered<T, F>(&self, call: impl Fn() -> F) -> JobResult<T>
    where
        F: Future<Output = Result<TaskReply<T>>>,
    {
        loop {
            let unwanted = match call().await {
                Ok(TaskReply::Wanted(value)) => return Ok(value),
                Ok(TaskReply::Stopped(value)) => Ok(value),
                Ok(TaskReply::Lost) => Err(Directive::Cancelled.into()),
                Err(error) if error.is_outage() => {
                    tokio::time::sleep(OUTAGE_PAUSE).await;
                    continue;
                }
                Err(error) => return Err(error.into()),
            };
            self.cancellation.cancel();
            return unwanted;
        }
    }

    /// Gives the checkpoint, as the change leaves it.
    async fn send_progress(&self, change: ProgressChange<'_>) -> JobResult<Vec<u8>> {
        self.until_answered(|| self.source.store.progress(&self.task, change))
            .await
    }

    /// The same for a job that waits meanwhile, so the time does not count towards its time-out.
    async fn store_progress(&self, change: ProgressChange<'_>) -> JobResult<Vec<u8>> {
        self.flush().await;
        self.stopwatch
            .paused_during(self.send_progress(change))
            .await
    }
}

impl Host for Claim {
    fn identity(&self) -> Identity<'_> {
        Identity {
            workflow: &self.graph.definition.graph.name,
            run: self.task.run,
            job: &self.job().name,
            item: self.task.item,
            attempt: self.attempt,
        }
    }

    fn db(&self) -> Option<&Db> {
        Some(self.source.store.db())
    }

    fn cancellation(&self) -> &CancellationToken {
        &self.cancellation
    }

    fn set_total(self: Arc<Self>, total: u64) {
        let mut activity = self.activity.lock();
        let (claim, earlier) = (self.clone(), activity.storing_total.take());
        let storing = self.worker.runtime.spawn(async move {
            if let Some(earlier) = earlier {
                earlier.finish().await;
            }
            // Whatever stops this write also stops the job's steps and its result.
            let _ = claim.send_progress(ProgressChange::Total(total)).await;
        });
        activity.storing_total = Some(BackgroundWrite(storing));
    }

    fn checkpoint<'a>(&'a self, step: &'a str) -> BoxFuture<'a, JobResult<Vec<u8>>> {
        Box::pin(self.store_progress(ProgressChange::Checkpoint(step)))
    }

    fn record<'a>(&'a self, step: EndedStep<'a>) -> BoxFuture<'a, JobResult> {
        Box::pin(async move {
            let occurrence = step.error.map(|message| Occurrence {
                step: step.name.to_owned(),
                item: step
                    .item
                    .map(|key| String::from_utf8_lossy(key).into_owned()),
                position: self.task.item,
                message: limits::clipped(message),
                at: SystemTime::now(),
            });
            // The checkpoint is further back than `from` if a fail-over has lost earlier steps.
            let mut stored = step.from.to_vec();
            while stored != step.to {
                let change = ProgressChange::Step {
                    name: step.name,
                    from: &stored,
                    to: step.to,
                    occurrence: occurrence.as_ref(),
                    total: step.total,
                };
                stored = self.store_progress(change).await?;
            }
            Ok(())
        })
    }

    /// A job has one place to lend, however many runs it waits for.
    fn lend_place(&self) -> Result<()> {
        let mut activity = self.activity.lock();
        if activity.waits == 0 {
            self.worker.lent.lend()?;
            let _ = self.worker.coordinator.send(Message::PlaceLent);
        }
        activity.waits += 1;
        Ok(())
    }

    fn take_place_back(&self) {
        let mut activity = self.activity.lock();
        activity.waits -= 1;
        if activity.waits == 0 {
            self.worker.lent.take_back();
        }
    }
}
