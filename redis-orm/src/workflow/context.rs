//! What a running job knows of itself, and how it tracks its work.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use redis::ToRedisArgs;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::items::StoredOccurrence;
use super::job::Signal;
use super::payload::{self, Place};
use super::worker::Claim;
use super::{Job, JobError, JobResult, Payload, Progress, RunId, fatal, limits};
use crate::Db;

tokio::task_local! {
    /// That of the job that is being polled, which may be one that another performs.
    static RECOVERABLE: fn(&JobError) -> bool;
}

/// What a job is given: who it is, whether it should stop, and a record of its steps.
pub struct JobContext {
    home: Home,
    tracking: Mutex<Tracking>,
}

enum Home {
    Worker(Arc<Claim>, Handle),
    Test {
        run: RunId,
        db: Option<Db>,
        cancel: CancellationToken,
    },
}

struct Tracking {
    /// The steps that this attempt has begun.
    steps: HashSet<String>,
    progress: Progress,
    /// The write that the last `total_steps` began.
    announcing: Option<JoinHandle<()>>,
}

impl JobContext {
    fn new(home: Home) -> Self {
        let tracking = Mutex::new(Tracking {
            steps: HashSet::new(),
            progress: Progress::default(),
            announcing: None,
        });
        Self { home, tracking }
    }

    pub(super) fn of(claim: Arc<Claim>) -> Self {
        Self::new(Home::Worker(claim, Handle::current()))
    }

    /// A context for unit tests, which needs no server. Run a job with [`perform`](Self::perform).
    pub fn test() -> Self {
        Self::new(Home::Test {
            run: RunId::generate(0),
            db: None,
            cancel: CancellationToken::new(),
        })
    }

    /// A context for unit tests whose [`db`](Self::db) is this one.
    pub fn test_with(db: &Db) -> Self {
        Self::new(Home::Test {
            run: RunId::generate(0),
            db: Some(db.clone()),
            cancel: CancellationToken::new(),
        })
    }

    /// Runs `job` in this context, with its [`recoverable`](Job::recoverable) in force.
    pub fn perform<J: Job>(&self, job: J) -> impl Future<Output = JobResult<J::Output>> + Send {
        RECOVERABLE.scope(J::recoverable, job.perform(self))
    }

    /// The run's id.
    pub fn run_id(&self) -> RunId {
        match &self.home {
            Home::Worker(claim, _) => claim.run,
            Home::Test { run, .. } => *run,
        }
    }

    /// The number of this attempt, from 1.
    pub fn attempt(&self) -> u32 {
        self.claim().map_or(1, |claim| claim.attempt)
    }

    /// The `Db` that the worker serves.
    ///
    /// # Panics
    ///
    /// In a context from [`test`](Self::test), which has none.
    pub fn db(&self) -> &Db {
        match &self.home {
            Home::Worker(claim, _) => claim.store.db(),
            Home::Test { db, .. } => db
                .as_ref()
                .expect("this job uses `cx.db()`; test it with `JobContext::test_with(&db)`"),
        }
    }

    /// A key for making side effects idempotent. There is one for each run, job and item, and it
    /// stays the same across attempts and `resume`.
    pub fn idempotency_key(&self) -> String {
        let job = self.claim().map_or("test", |claim| &claim.job().name);
        match self.claim().and_then(|claim| claim.item) {
            Some(item) => format!("{}:{job}:{item}", self.run_id()),
            None => format!("{}:{job}", self.run_id()),
        }
    }

    /// Whether the job should stop: its run was stopped or deleted, or its worker has lost it. An
    /// error returned after this spends no attempt.
    pub fn is_cancelled(&self) -> bool {
        self.cancellation().is_cancelled()
    }

    /// Waits until the job [is cancelled](Self::is_cancelled).
    pub async fn cancelled(&self) {
        self.cancellation().cancelled().await;
    }

    /// The total that this attempt has set, and the steps that it has counted.
    pub fn progress(&self) -> Progress {
        self.tracking.lock().progress
    }

    /// Tells the monitor how many steps the job has in all.
    pub fn total_steps(&self, total: u64) {
        let mut tracking = self.tracking.lock();
        let changed = tracking.progress.total.replace(total) != Some(total);
        if changed && let Home::Worker(claim, runtime) = &self.home {
            let (claim, earlier) = (claim.clone(), tracking.announcing.take());
            tracking.announcing = Some(runtime.spawn(async move {
                if let Some(earlier) = earlier {
                    let _ = earlier.await;
                }
                // Whatever stops this write also stops the job's steps and its result.
                let _ = claim.store_progress(("total", total)).await;
            }));
        }
    }

    /// Runs one step, unless an earlier attempt finished it. Each step of a job has its own name.
    ///
    /// It gives `None` if the step was passed over, or gave a [recoverable](Job::recoverable) error.
    pub async fn track<T>(
        &self,
        step: &str,
        work: impl Future<Output = JobResult<T>>,
    ) -> JobResult<Option<T>> {
        if !self.begin(step).await?.is_empty() {
            return Ok(None);
        }
        let (value, error) = self.sort(work.await)?;
        self.count(step, (b"", b"done"), None, error).await?;
        Ok(value)
    }

    /// Runs `work` on each item as a step, one at a time and in the order of their keys, from past
    /// the last key that an earlier attempt finished. Items that share a key are a [`fatal`] error.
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
            let place = Place {
                workflow: self.claim().map_or("test", |claim| &claim.graph().name),
                run: Some(self.run_id()),
                field: step,
            };
            let encode = |key: &K| place.encode(key, limits::NAME).map_err(fatal);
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
                json => Some(place.decode(json).map_err(fatal)?),
            };
            items.retain(|(key, _)| reached.as_ref().is_none_or(|reached| key > reached));
            for (key, item) in items {
                let key = encode(&key)?;
                self.check_cancelled()?;
                let (_, error) = self.sort(work(item).await)?;
                self.count(step, (&checkpoint, &key), Some(&key), error)
                    .await?;
                checkpoint = key;
            }
            Ok(())
        }
    }

    /// Waits until the last `total_steps` is stored.
    pub(super) async fn flush(&self) {
        let announcing = self.tracking.lock().announcing.take();
        if let Some((announcing, claim)) = announcing.zip(self.claim()) {
            let _ = claim.excusing(announcing).await;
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
        let checkpoint = self.store(("checkpoint", step)).await?;
        self.check_cancelled()?;
        Ok(checkpoint)
    }

    /// A step's value or its recoverable error. Any other error ends the attempt.
    fn sort<T>(&self, result: JobResult<T>) -> JobResult<(Option<T>, Option<JobError>)> {
        let recoverable = RECOVERABLE.try_get().unwrap_or(|_| false);
        match result {
            Ok(value) => Ok((Some(value), None)),
            Err(error) if Signal::of(&error).is_some() || self.is_cancelled() => Err(error),
            Err(error) if recoverable(&error) => Ok((None, Some(error))),
            Err(error) => Err(error),
        }
    }

    /// Counts a step and moves its checkpoint, together.
    async fn count(
        &self,
        step: &str,
        (from, to): (&[u8], &[u8]),
        key: Option<&[u8]>,
        error: Option<JobError>,
    ) -> JobResult {
        let failed = u64::from(error.is_some());
        let occurrence = error.map(|error| -> StoredOccurrence {
            let now = SystemTime::now().duration_since(UNIX_EPOCH);
            (
                step.to_owned(),
                key.map(|key| String::from_utf8_lossy(key).into_owned()),
                self.claim().and_then(|claim| claim.item),
                limits::clipped(format!("{error:#}")),
                now.unwrap_or(Duration::ZERO).as_millis() as u64,
            )
        });
        let occurrence = occurrence.as_ref().map(serde_json::to_vec).transpose()?;
        let (occurrence, total) = (occurrence.unwrap_or_default(), self.progress().total);
        // The checkpoint is further back than `from` if a fail-over has lost earlier steps.
        let mut stored = from.to_vec();
        while self.claim().is_some() && stored != to {
            stored = self
                .store(("step", step, stored, to, &occurrence, total))
                .await?;
        }
        let progress = &mut self.tracking.lock().progress;
        let (successes, failures) = (progress.successes + 1 - failed, progress.failures + failed);
        *progress = Progress::new(progress.total, successes, failures);
        Ok(())
    }

    async fn store(&self, action: impl ToRedisArgs) -> JobResult<Vec<u8>> {
        self.flush().await;
        match self.claim() {
            Some(claim) => claim.excusing(claim.store_progress(action)).await,
            None => Ok(Vec::new()),
        }
    }

    fn check_cancelled(&self) -> JobResult {
        if self.is_cancelled() {
            return Err(Signal::Cancelled.into());
        }
        Ok(())
    }

    fn claim(&self) -> Option<&Claim> {
        match &self.home {
            Home::Worker(claim, _) => Some(claim),
            Home::Test { .. } => None,
        }
    }

    fn cancellation(&self) -> &CancellationToken {
        match &self.home {
            Home::Worker(claim, _) => &claim.cancel,
            Home::Test { cancel, .. } => cancel,
        }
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
