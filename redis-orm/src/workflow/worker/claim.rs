//! A task that this worker holds, and what its job stores while it runs.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use redis::{FromRedisValue, ToRedisArgs};
use tokio::runtime::Handle;
use tokio::sync::mpsc::UnboundedSender;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::message::Message;
use super::places::LentPlaces;
use super::repertoire::Served;
use super::stopwatch::Stopwatch;
use crate::base::token;
use crate::conn::Script;
use crate::workflow::host::{EndedStep, Host, Identity};
use crate::workflow::items::StoredOccurrence;
use crate::workflow::job::Signal;
use crate::workflow::store::{PROGRESS, Store};
use crate::workflow::{GraphJob, JobResult, RunId, limits};
use crate::{Db, Result};

/// How long to wait before trying Redis again.
pub(super) const OUTAGE_PAUSE: Duration = Duration::from_millis(250);

/// What all of a worker's jobs share.
pub(super) struct Surroundings {
    /// Over the connections of the caller's `Db`, and not the coordinator's.
    pub(super) store: Store,
    /// The caller's runtime, on which jobs run.
    pub(super) runtime: Handle,
    pub(super) coordinator: UnboundedSender<Message>,
    pub(super) lent: LentPlaces,
}

/// A task that this worker holds.
pub(super) struct Claim {
    pub(super) worker: Arc<Surroundings>,
    /// Counts the worker's claims, and names this one in messages to the coordinator.
    pub(super) number: u64,
    pub(super) run: RunId,
    /// The job's position in the run's graph.
    pub(super) position: usize,
    pub(super) item: Option<usize>,
    pub(super) attempt: u32,
    /// The task's name in the scripts.
    pub(super) task: String,
    /// The token of the call that claimed it, and then its lane.
    pub(super) lease: Arc<str>,
    pub(super) served: Arc<Served>,
    pub(super) cancellation: CancellationToken,
    /// Started only if the job has a time-out.
    pub(super) stopwatch: Stopwatch,
    pub(super) activity: Mutex<Activity>,
}

/// What the job has under way.
#[derive(Default)]
pub(super) struct Activity {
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
    pub(super) fn job(&self) -> &GraphJob {
        &self.served.definition.graph.jobs[self.position]
    }

    /// Waits until the last `total_steps` is stored.
    pub(super) async fn flush(&self) {
        let storing = self.activity.lock().storing_total.take();
        if let Some(storing) = storing {
            self.stopwatch.excusing(storing.finish()).await;
        }
    }

    /// Ends what the job has in the background, since the job itself is being dropped.
    pub(super) fn abandon(&self) {
        self.cancellation.cancel();
        self.activity.lock().storing_total = None;
    }

    /// Calls a script for this task until Redis answers.
    pub(super) async fn insist<T: FromRedisValue>(
        &self,
        script: &'static Script,
        action: impl ToRedisArgs,
    ) -> JobResult<T> {
        let (store, action) = (&self.worker.store, action.to_redis_args());
        loop {
            let call = store.on_partition(script, self.run.partition());
            let call = call.arg((&self.task, &self.lease[..token::LEN], &action));
            match store.write::<Option<(bool, T)>>(call).await {
                Ok(reply) => {
                    if !matches!(reply, Some((true, _))) {
                        self.cancellation.cancel();
                    }
                    return Ok(reply.ok_or(Signal::Cancelled)?.1);
                }
                Err(error) if error.is_outage() => tokio::time::sleep(OUTAGE_PAUSE).await,
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// Gives the checkpoint, as the action leaves it.
    async fn store_progress(&self, action: impl ToRedisArgs) -> JobResult<Vec<u8>> {
        self.flush().await;
        let storing = self.insist(&PROGRESS, action);
        self.stopwatch.excusing(storing).await
    }
}

impl Host for Claim {
    fn identity(&self) -> Identity<'_> {
        Identity {
            workflow: &self.served.definition.graph.name,
            run: self.run,
            job: &self.job().name,
            item: self.item,
            attempt: self.attempt,
        }
    }

    fn db(&self) -> Option<&Db> {
        Some(self.worker.store.db())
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
            let _ = claim.insist::<()>(&PROGRESS, ("total", total)).await;
        });
        activity.storing_total = Some(BackgroundWrite(storing));
    }

    fn checkpoint<'a>(&'a self, step: &'a str) -> BoxFuture<'a, JobResult<Vec<u8>>> {
        Box::pin(self.store_progress(("checkpoint", step)))
    }

    fn record<'a>(&'a self, step: EndedStep<'a>) -> BoxFuture<'a, JobResult> {
        Box::pin(async move {
            let occurrence = step.error.map(|message| -> StoredOccurrence {
                let now = SystemTime::now().duration_since(UNIX_EPOCH);
                (
                    step.name.to_owned(),
                    step.item
                        .map(|key| String::from_utf8_lossy(key).into_owned()),
                    self.item,
                    limits::clipped(message),
                    now.unwrap_or(Duration::ZERO).as_millis() as u64,
                )
            });
            let occurrence = occurrence.as_ref().map(serde_json::to_vec).transpose()?;
            let occurrence = occurrence.unwrap_or_default();
            // The checkpoint is further back than `from` if a fail-over has lost earlier steps.
            let mut stored = step.from.to_vec();
            while stored != step.to {
                let action = ("step", step.name, stored, step.to, &occurrence, step.total);
                stored = self.store_progress(action).await?;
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
