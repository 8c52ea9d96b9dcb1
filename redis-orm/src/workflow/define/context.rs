//! What a running job knows of itself.

use std::collections::HashSet;
use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use parking_lot::Mutex;
use tokio::task::futures::TaskLocalFuture;

use super::error::JobError;
use super::host::{Host, TestHost};
use super::notes::Notes;
use crate::workflow::types::time::from_millis;
use crate::workflow::types::{Progress, RunId};
use crate::{Db, Result};

/// The hex digits of a SHA-1 that tell a `track_each` item from the job's other items.
const ITEM_DIGEST_LEN: usize = 24;

tokio::task_local! {
    /// The job that is being polled, which may be one that another performs.
    static CURRENT_JOB: CurrentJob;

    /// A digest of the step and the key of the `track_each` item that is being polled.
    pub(super) static CURRENT_ITEM: sha1_smol::Digest;
}

pub(super) struct CurrentJob {
    host: Arc<dyn Host>,
    recoverable: fn(&JobError) -> bool,
}

/// Whether the current job passes over a tracked step that gave this error.
pub(super) fn is_recoverable(error: &JobError) -> bool {
    let recoverable = CURRENT_JOB.try_with(|job| job.recoverable);
    recoverable.is_ok_and(|recoverable| recoverable(error))
}

/// While this lives, another job may have the current job's place in its worker.
pub(crate) struct LentPlace(Arc<dyn Host>);

impl LentPlace {
    /// Gives `None` outside a job.
    pub(crate) fn of_current_job() -> Result<Option<Self>> {
        let host = CURRENT_JOB.try_with(|job| job.host.clone()).ok();
        let lend = |host: Arc<dyn Host>| host.lend_place().map(|()| Self(host));
        host.map(lend).transpose()
    }
}

impl Drop for LentPlace {
    fn drop(&mut self) {
        self.0.take_place_back();
    }
}

/// What a job is given: who it is, whether it should stop, and a record of its steps.
pub struct JobContext {
    pub(super) host: Arc<dyn Host>,
    pub(super) tracking: Mutex<Tracking>,
    scheduled_for: OnceLock<SystemTime>,
}

#[derive(Default)]
pub(super) struct Tracking {
    /// The steps that this attempt has begun.
    pub(super) steps: HashSet<String>,
    pub(super) progress: Progress,
}

impl JobContext {
    pub(crate) fn new(host: Arc<dyn Host>) -> Self {
        let tracking = Mutex::default();
        Self {
            host,
            tracking,
            scheduled_for: OnceLock::new(),
        }
    }

    /// A context for unit tests, which needs no server. Run a job with [`perform`](Self::perform).
    pub fn test() -> Self {
        Self::new(Arc::new(TestHost::new(None)))
    }

    /// A context for unit tests whose [`db`](Self::db) is this one.
    pub fn test_with(db: &Db) -> Self {
        Self::new(Arc::new(TestHost::new(Some(db.clone()))))
    }

    /// Takes in the notes of the job's run.
    pub(crate) fn read_notes(&self, notes: &Notes) {
        if let Some(tick) = notes.tick {
            self.scheduled_for.get_or_init(|| from_millis(tick));
        }
    }

    /// For unit tests, this context with a time for [`scheduled_for`](Self::scheduled_for) to give.
    pub fn with_scheduled_for(mut self, time: impl Into<SystemTime>) -> Self {
        self.scheduled_for = time.into().into();
        self
    }

    /// Makes `job` the current job for as long as it is being polled.
    pub(super) fn enter<F: Future>(
        &self,
        recoverable: fn(&JobError) -> bool,
        job: F,
    ) -> TaskLocalFuture<CurrentJob, F> {
        let host = self.host.clone();
        CURRENT_JOB.scope(CurrentJob { host, recoverable }, job)
    }

    /// The run's id.
    pub fn run_id(&self) -> RunId {
        self.host.identity().run
    }

    /// The number of this attempt, from 1.
    pub fn attempt(&self) -> u32 {
        self.host.identity().attempt
    }

    /// The time of the schedule's tick that started the run, however late the job is. Any other run has none.
    pub fn scheduled_for(&self) -> Option<SystemTime> {
        self.scheduled_for.get().copied()
    }

    /// The `Db` that the worker serves.
    ///
    /// # Panics
    ///
    /// In a context from [`test`](Self::test), which has none.
    pub fn db(&self) -> &Db {
        let db = self.host.db();
        db.expect("this job uses `cx.db()`; test it with `JobContext::test_with(&db)`")
    }

    /// A key for making side effects idempotent, which stays the same across attempts and `resume`.
    ///
    /// There is one for each run, job and fan-out item. Inside the work of
    /// [`track_each`](Self::track_each), it gives the key of that step's item.
    pub fn idempotency_key(&self) -> String {
        let identity = self.host.identity();
        let mut key = format!("{}:{}", identity.run, identity.job);
        if let Some(item) = identity.item {
            key = format!("{key}:{item}");
        }
        if let Ok(digest) = CURRENT_ITEM.try_get() {
            key = format!("{key}:{}", &digest.to_string()[..ITEM_DIGEST_LEN]);
        }
        key
    }

    /// Whether the job should stop: its run was stopped or deleted, or its worker is shutting down or
    /// has lost it. It is dropped if it has not ended within the worker's `grace`.
    ///
    /// A job that stops early must return an error, which spends no attempt. `Ok` means that it is done.
    pub fn is_cancelled(&self) -> bool {
        self.host.cancellation().is_cancelled()
    }

    /// Waits until the job [is cancelled](Self::is_cancelled).
    pub async fn cancelled(&self) {
        self.host.cancellation().cancelled().await;
    }
}

impl fmt::Debug for JobContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JobContext")
            .field("job", &self.idempotency_key())
            .field("attempt", &self.attempt())
            .finish_non_exhaustive()
    }
}
