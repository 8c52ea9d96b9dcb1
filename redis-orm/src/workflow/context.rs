//! What a running job knows of itself, and how it tracks its work.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;

use super::host::{EndedStep, Host, TestHost};
use super::job::{Signal, describe};
use super::payload::{self, Location};
use super::{Job, JobError, JobResult, Payload, Progress, RunId, fatal, limits};
use crate::base::fidelity::{Equality, EqualityOf};
use crate::{Db, Result};

/// The checkpoint of a `track` step that has ended. The JSON of its value follows, if it gave one.
const DONE: &[u8] = b"done";

/// The hex digits of a SHA-1 that tell a `track_each` item from the job's other items.
const ITEM_DIGEST_LEN: usize = 24;

tokio::task_local! {
    /// The job that is being polled, which may be one that another performs.
    static CURRENT_JOB: CurrentJob;

    /// A digest of the step and the key of the `track_each` item that is being polled.
    static CURRENT_ITEM: sha1_smol::Digest;
}

struct CurrentJob {
    host: Arc<dyn Host>,
    recoverable: fn(&JobError) -> bool,
}

/// While this lives, another job may have the current job's place in its worker.
pub(super) struct LentPlace(Arc<dyn Host>);

impl LentPlace {
    /// Gives `None` outside a job.
    pub(super) fn of_current_job() -> Result<Option<Self>> {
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
    host: Arc<dyn Host>,
    tracking: Mutex<Tracking>,
}

#[derive(Default)]
struct Tracking {
    /// The steps that this attempt has begun.
    steps: HashSet<String>,
    progress: Progress,
}

impl JobContext {
    pub(super) fn new(host: Arc<dyn Host>) -> Self {
        let tracking = Mutex::default();
        Self { host, tracking }
    }

    /// A context for unit tests, which needs no server. Run a job with [`perform`](Self::perform).
    pub fn test() -> Self {
        Self::new(Arc::new(TestHost::new(None)))
    }

    /// A context for unit tests whose [`db`](Self::db) is this one.
    pub fn test_with(db: &Db) -> Self {
        Self::new(Arc::new(TestHost::new(Some(db.clone()))))
    }

    /// Runs `job` in this context, with its [`recoverable`](Job::recoverable) in force.
    pub fn perform<J: Job>(&self, job: J) -> impl Future<Output = JobResult<J::Output>> + Send {
        let current = CurrentJob {
            host: self.host.clone(),
            recoverable: J::recoverable,
        };
        CURRENT_JOB.scope(current, job.perform(self))
    }

    /// The run's id.
    pub fn run_id(&self) -> RunId {
        self.host.identity().run
    }

    /// The number of this attempt, from 1.
    pub fn attempt(&self) -> u32 {
        self.host.identity().attempt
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

    /// The total that this attempt has set, and the steps that it has counted.
    pub fn progress(&self) -> Progress {
        self.tracking.lock().progress
    }

    /// Tells the monitor how many steps the job has in all.
    pub fn total_steps(&self, total: u64) {
        let mut tracking = self.tracking.lock();
        if tracking.progress.total.replace(total) != Some(total) {
            self.host.clone().set_total(total);
        }
    }

    /// Runs one step and stores its value. If an earlier attempt finished the step, it gives the stored
    /// value instead. Each step of a job has its own name.
    ///
    /// It gives `None` if the step gave a [recoverable](Job::recoverable) error. A value that cannot
    /// be stored or read back is a [`fatal`] error.
    pub async fn track<T: Payload>(
        &self,
        step: &str,
        work: impl Future<Output = JobResult<T>>,
    ) -> JobResult<Option<T>> {
        let location = self.location(step);
        if let Some(json) = self.begin(step).await?.strip_prefix(DONE) {
            let value = (!json.is_empty()).then(|| location.decode(json));
            return value.transpose().map_err(fatal);
        }
        let (value, error) = match self.recover(work.await)? {
            Ok(value) => (Some(value), None),
            Err(error) => (None, Some(error)),
        };
        let encode = |value| location.encode(value, Equality::UNKNOWN, limits::PAYLOAD);
        let json = value.as_ref().map(encode).transpose().map_err(fatal)?;
        let checkpoint = [DONE, &json.unwrap_or_default()].concat();
        self.count(step, (b"", &checkpoint), None, error).await?;
        Ok(value)
    }

    /// Runs `work` on each item as a step, one at a time and in the order of their keys, from past
    /// the last key that an earlier attempt finished. Items that share a key are a [`fatal`] error.
    ///
    /// Once the job [is cancelled](Self::is_cancelled), it records the item in flight and then fails.
    pub fn track_each<T, K, F>(
        &self,
        step: &str,
        items: impl IntoIterator<Item = T>,
        mut key: impl FnMut(&T) -> K,
        mut work: impl FnMut(T) -> F,
    ) -> impl Future<Output = JobResult>
    where
        K: Ord + Payload,
        F: Future<Output = JobResult>,
    {
        let mut items: Vec<_> = items.into_iter().map(|item| (key(&item), item)).collect();
        items.sort_by(|a, b| a.0.cmp(&b.0));
        async move {
            let location = self.location(step);
            let encode = |key: &K| {
                let json = location.encode(key, EqualityOf::<K>::EQUALITY, limits::NAME);
                json.map_err(fatal)
            };
            if let Some(pair) = items.windows(2).find(|pair| pair[0].0 == pair[1].0) {
                return Err(fatal(anyhow::anyhow!(
                    "two items of the step {step:?} have the key {}, so a retry could not tell which is done; \
                     add the item's id to the key",
                    String::from_utf8_lossy(&encode(&pair[0].0)?)
                )));
            }
            let mut checkpoint = self.begin(step).await?;
            let reached: Option<K> = match &checkpoint[..] {
                [] => None,
                json => Some(location.decode(json).map_err(fatal)?),
            };
            items.retain(|(key, _)| reached.as_ref().is_none_or(|reached| key > reached));
            for (key, item) in items {
                let key = encode(&key)?;
                self.check_cancelled()?;
                let digest = item_digest(step, &key);
                let working = CURRENT_ITEM.sync_scope(digest, || work(item));
                let error = self
                    .recover(CURRENT_ITEM.scope(digest, working).await)?
                    .err();
                self.count(step, (&checkpoint, &key), Some(&key), error)
                    .await?;
                checkpoint = key;
            }
            Ok(())
        }
    }

    fn location<'a>(&'a self, step: &'a str) -> Location<'a> {
        let identity = self.host.identity();
        Location {
            workflow: identity.workflow,
            run: Some(identity.run),
            field: step,
        }
    }

    /// Gives the step's checkpoint, which is empty if it has none.
    async fn begin(&self, step: &str) -> JobResult<Vec<u8>> {
        payload::check_name(step, "a step's name").map_err(fatal)?;
        if !self.tracking.lock().steps.insert(step.to_owned()) {
            return Err(fatal(anyhow::anyhow!(
                "the step {step:?} is tracked twice; give each step its own name, or use `track_each`"
            )));
        }
        let checkpoint = self.host.checkpoint(step).await?;
        self.check_cancelled()?;
        Ok(checkpoint)
    }

    /// A step's value, or the message of its recoverable error. Any other error ends the attempt, and so
    /// does any error of a cancelled job, since the cancellation may be its cause.
    fn recover<T>(&self, result: JobResult<T>) -> JobResult<Result<T, String>> {
        let recoverable = CURRENT_JOB.try_with(|job| job.recoverable);
        let recoverable = recoverable.unwrap_or(|_| false);
        match result {
            Ok(value) => Ok(Ok(value)),
            Err(error) if Signal::of(&error).is_some() || self.is_cancelled() => Err(error),
            Err(error) if recoverable(&error) => Ok(Err(describe(&error))),
            Err(error) => Err(error),
        }
    }

    /// Counts a step as a success or, if it has an `error`, as a failure.
    async fn count(
        &self,
        name: &str,
        (from, to): (&[u8], &[u8]),
        item: Option<&[u8]>,
        error: Option<String>,
    ) -> JobResult {
        let (failed, total) = (u64::from(error.is_some()), self.progress().total);
        let step = EndedStep {
            name,
            from,
            to,
            item,
            error,
            total,
        };
        self.host.record(step).await?;
        let progress = &mut self.tracking.lock().progress;
        let (successes, failures) = (progress.successes + 1 - failed, progress.failures + failed);
        *progress = Progress::new(progress.total, successes, failures);
        Ok(())
    }

    fn check_cancelled(&self) -> JobResult {
        if self.is_cancelled() {
            return Err(Signal::Cancelled.into());
        }
        Ok(())
    }
}

/// A digest keeps an idempotency key short and fit for an HTTP header, whatever the item's key is.
fn item_digest(step: &str, key: &[u8]) -> sha1_smol::Digest {
    let mut sha = sha1_smol::Sha1::from(step);
    // JSON never holds a zero byte, so no other step and key give the same bytes.
    sha.update(&[0]);
    sha.update(key);
    sha.digest()
}

impl fmt::Debug for JobContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JobContext")
            .field("job", &self.idempotency_key())
            .field("attempt", &self.attempt())
            .finish_non_exhaustive()
    }
}
