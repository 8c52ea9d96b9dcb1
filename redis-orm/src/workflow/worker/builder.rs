//! The public `Worker`, which takes its settings and starts the coordinator's thread.

use std::convert::Infallible;
use std::fmt;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};
use tracing::{Instrument, debug_span};

use super::around::{JobInfo, NextJob, Performed};
use super::coordinator::Coordinator;
use super::declared::{self, DeclaredSchedule};
use super::message::Message;
use super::queues;
use super::registry::Registered;
use super::settings::{FOR_EVER, OUTAGE_PAUSE, OUTBOX_INTERVAL, Settings};
use crate::common::outbox;
use crate::workflow::define::{Declaration, JobResult, StateOf, Workflow};
use crate::workflow::store::{Store, deliver};
use crate::{Db, Error, Result};

/// Runs the jobs of the workflows that are registered with it.
///
/// ```no_run
/// # use redis_orm::prelude::*;
/// # struct Greet;
/// # impl Job for Greet { type Output = (); async fn perform(self, _: &JobContext) -> JobResult { Ok(()) } }
/// workflow! { Welcome; run Greet; }
///
/// # async fn serve(db: Db) -> redis_orm::Result<()> {
/// Worker::new(&db).register::<Welcome>(()).concurrency(100).run_until(tokio::signal::ctrl_c()).await
/// # }
/// ```
#[must_use = "call `run_until` or `run_until_idle`"]
pub struct Worker {
    db: Db,
    workflows: Vec<Arc<Registered>>,
    schedules: Vec<DeclaredSchedule>,
    settings: Settings,
    /// Why a workflow cannot be registered, which is reported when the worker is run.
    refusal: Option<Error>,
}

impl Worker {
    /// A worker for the runs of this `Db`, and for those of its scopes only [`with_scopes`](Self::with_scopes).
    pub fn new(db: &Db) -> Self {
        Self {
            db: db.clone(),
            workflows: Vec::new(),
            schedules: Vec::new(),
            settings: Settings::default(),
            refusal: None,
        }
    }

    /// Serves a workflow. `state` is what follows `with` in its header, or else `()`.
    pub fn register<W: Workflow>(mut self, state: impl StateOf<W>) -> Self {
        self.refusal = self.refusal.or(Declaration::of::<W>(&self.db).err());
        match DeclaredSchedule::of::<W>() {
            Ok(schedule) => self.schedules.extend(schedule),
            Err(error) => self.refusal = self.refusal.or(Some(error)),
        }
        self.workflows.push(Arc::new(Registered {
            declaration: W::__declaration(),
            state: Box::new(Box::new(state) as Box<dyn StateOf<W>>),
        }));
        self
    }

    /// Also serves every scope inside its `Db`, at any depth, new ones included. The scopes take turns,
    /// and a job's [`db`](crate::JobContext::db) is the scope of its run.
    pub fn with_scopes(mut self) -> Self {
        self.settings.with_scopes = true;
        self
    }

    /// Serves only these queues, each ahead of those that follow it. By default it serves all
    /// that its workflows use, with no priority. A queue that none of them uses is an error.
    pub fn queues(mut self, queues: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.settings.queues = Some(queues.into_iter().map(Into::into).collect());
        self
    }

    /// The most jobs that it runs at once. The default is 10.
    ///
    /// A job does not count while it [waits](crate::Run::wait) for a run. It goes on as soon as its wait
    /// ends, and the worker then takes nothing new until it is below this number again.
    pub fn concurrency(mut self, jobs: usize) -> Self {
        self.settings.concurrency = jobs;
        self
    }

    /// How long after this worker dies its jobs are taken over, from 100 ms to a day. The default
    /// is 30 s. A live worker renews its leases, so this does not limit how long a job may take.
    pub fn lease(mut self, lease: Duration) -> Self {
        self.settings.lease = lease;
        self
    }

    /// How long a job may go on once it [is cancelled](crate::JobContext::is_cancelled), by a shutdown
    /// or by its run. It is then dropped, and handed back with no attempt spent. The default is 25 s.
    pub fn grace(mut self, grace: Duration) -> Self {
        self.settings.grace = grace.min(FOR_EVER);
        self
    }

    /// Runs `hook` around each attempt at a job. The first that is given is the outermost.
    ///
    /// The job runs when the hook awaits [`NextJob::run`], and the hook's result counts as the job's.
    ///
    /// ```no_run
    /// # use redis_orm::prelude::*;
    /// # fn example(worker: Worker) -> Worker {
    /// worker.around(|job, next| async move {
    ///     let result = next.run().await;
    ///     if let Err(error) = &result {
    ///         eprintln!("attempt {} at {} failed: {error}", job.attempt(), job.name());
    ///     }
    ///     result
    /// })
    /// # }
    /// ```
    pub fn around<F>(mut self, hook: impl Fn(JobInfo, NextJob) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = JobResult<Performed>> + Send + 'static,
    {
        self.settings
            .hooks
            .push(Arc::new(move |job, next| Box::pin(hook(job, next))));
        self
    }

    /// How often it measures its queues for the `metrics` crate, which is at most ten times a second. The default is 15 s.
    #[cfg(feature = "metrics")]
    pub fn measure_queues_every(mut self, interval: Duration) -> Self {
        self.settings.measuring_interval = interval.clamp(Duration::from_millis(100), FOR_EVER);
        self
    }

    /// Takes delayed jobs and retries at once. It is for tests.
    pub fn skip_delays(mut self) -> Self {
        self.settings.skip_delays = true;
        self
    }

    /// Works until `shutdown` completes, and then signals its jobs and waits out their
    /// [`grace`](Self::grace). It sits out any outage.
    ///
    /// Dropping the future shuts the worker down with no grace period.
    pub async fn run_until(mut self, shutdown: impl Future) -> Result<()> {
        self.check()?;
        let mut shutdown = pin!(shutdown);
        let opening = async {
            loop {
                match self.open().await {
                    Err(error) if error.is_outage() => {
                        tracing::warn!(%error, "worker cannot start")
                    }
                    opened => return opened,
                }
                tokio::time::sleep(OUTAGE_PAUSE).await;
            }
        };
        let store = tokio::select! {
            store = opening.instrument(debug_span!("worker.start")) => store?,
            _ = &mut shutdown => return Ok(()),
        };
        let (grace, db) = (self.settings.grace, self.db.clone());
        let mut schedules = std::mem::take(&mut self.schedules);
        #[cfg(feature = "metrics")]
        let measuring =
            super::metering::measure_queues(&store, self.workflows.clone(), self.settings.clone());
        #[cfg(not(feature = "metrics"))]
        let measuring = std::future::pending::<Infallible>();
        let (handle, mut ended) = self.spawn(store.clone())?;
        let ended = tokio::select! {
            never = deliver_leftovers(&db) => match never {},
            never = declared::serve(&mut schedules, &store) => match never {},
            never = measuring => match never {},
            ended = &mut ended => ended,
            () = async { shutdown.await; } => {
                handle.shut_down(grace);
                ended.await
            }
        };
        ended.expect("the worker's thread does not panic")
    }

    /// Works until no job of its workflows and queues is running, queued or delayed. It does not wait for a schedule.
    pub async fn run_until_idle(mut self) -> Result<()> {
        self.settings.until_idle = true;
        self.run_until(std::future::pending::<()>()).await
    }

    fn check(&self) -> Result<()> {
        self.refusal.clone().map_or(Ok(()), Err)?;
        let names = || self.workflows.iter().map(|workflow| workflow.name());
        if self.workflows.is_empty() {
            return Err(Error::config("the worker has no workflow; call `register`"));
        }
        if let Some(name) = names().find(|&name| names().filter(|&other| other == name).count() > 1)
        {
            return Err(Error::config(format!(
                "two of the worker's workflows are stored as {name:?}; rename one with `#[workflow(name = \"…\")]`"
            )));
        }
        self.settings.check()
    }

    /// Checks the queues, and stores the graphs and the schedules.
    async fn open(&mut self) -> Result<Store> {
        let store = Store::open(&self.db).await?;
        let definitions: Vec<_> = self
            .workflows
            .iter()
            .map(|workflow| workflow.definition())
            .collect();
        if let Some(queues) = &self.settings.queues {
            queues::check(&store, &definitions, queues).await?;
        }
        for definition in definitions {
            store.register(definition).await?;
        }
        for schedule in &mut self.schedules {
            match schedule.keep(&store).await {
                // A full server needs this worker, which tries again as it runs.
                Ok(_) | Err(Error::Full { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        // Whatever stops this is met again when the worker next looks.
        let _ = outbox::deliver_leftovers(&self.db, deliver).await;
        if self.settings.with_scopes {
            store.upgrade_nested().await?;
        }
        Ok(store)
    }

    fn spawn(self, store: Store) -> Result<(ShutdownHandle, oneshot::Receiver<Result<()>>)> {
        let (messages, inbox) = mpsc::unbounded_channel();
        let (end, ended) = oneshot::channel();
        let (handle, jobs) = (ShutdownHandle(messages.clone()), Handle::current());
        let failed = |error| Error::config(format!("the worker's thread cannot start: {error}"));
        let work = move || {
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build();
            let _ = end.send(runtime.map_err(failed).and_then(|runtime| {
                let coordinator =
                    Coordinator::new(store, self.workflows, self.settings, jobs, messages);
                runtime.block_on(coordinator.run(inbox))
            }));
        };
        let thread = std::thread::Builder::new().name("redis-orm-worker".to_owned());
        thread.spawn(work).map_err(failed)?;
        Ok((handle, ended))
    }
}

/// Starts the runs of transactions whose callers died midway, for as long as it is polled.
async fn deliver_leftovers(db: &Db) -> Infallible {
    loop {
        tokio::time::sleep(OUTBOX_INTERVAL).await;
        if let Err(error) = outbox::deliver_leftovers(db, deliver).await {
            tracing::debug!(%error, "worker cannot read the outboxes");
        }
    }
}

/// Shuts the coordinator down, at the latest when this is dropped.
struct ShutdownHandle(mpsc::UnboundedSender<Message>);

impl ShutdownHandle {
    fn shut_down(&self, grace: Duration) {
        let _ = self.0.send(Message::ShutDown(grace));
    }
}

impl Drop for ShutdownHandle {
    fn drop(&mut self) {
        self.shut_down(Duration::ZERO);
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = self.workflows.iter().map(|workflow| workflow.name());
        f.debug_struct("Worker")
            .field("workflows", &names.collect::<Vec<_>>())
            .field("settings", &self.settings)
            .finish()
    }
}
