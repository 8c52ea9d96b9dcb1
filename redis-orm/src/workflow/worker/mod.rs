//! The worker.
//!
//! Jobs run as tasks on the caller's runtime. Everything else (claiming, recording, renewing leases,
//! time-outs) is done by the coordinator, on a thread and connections of its own, so that a job that
//! blocks its thread holds none of it up.

mod attempt;
mod calls;
mod claim;
mod coordinator;
mod lane;
mod message;
mod places;
mod planner;
mod presence;
mod queues;
mod repertoire;
mod running;
mod stopwatch;
mod verdict;

use std::fmt;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};
use tracing::{Instrument, debug_span};

use coordinator::Coordinator;
pub(super) use lane::{LaneKind, LaneName};
use message::Message;
use repertoire::Program;

use super::declare::Declaration;
use super::store::Store;
use super::{StateOf, Workflow};
use crate::{Db, Error, Result};

const SHORTEST_LEASE: Duration = Duration::from_millis(100);
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 3600);

/// A wait that no process outlives, and that can still be added to an `Instant`.
const FOR_EVER: Duration = Duration::from_millis(crate::base::millis::LONGEST);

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
    programs: Vec<Arc<Program>>,
    settings: Settings,
    /// Why a workflow cannot be registered, which is reported when the worker is run.
    refusal: Option<Error>,
}

#[derive(Debug, Clone)]
struct Settings {
    /// `None` is every queue, with no priority.
    queues: Option<Vec<String>>,
    concurrency: usize,
    lease: Duration,
    grace: Duration,
    skip_delays: bool,
    until_idle: bool,
}

impl Worker {
    /// A worker for the runs of this `Db`, and not for those of its scopes.
    pub fn new(db: &Db) -> Self {
        let settings = Settings {
            queues: None,
            concurrency: 10,
            lease: Duration::from_secs(30),
            grace: Duration::from_secs(25),
            skip_delays: false,
            until_idle: false,
        };
        Self {
            db: db.clone(),
            programs: Vec::new(),
            settings,
            refusal: None,
        }
    }

    /// Serves a workflow. `state` is what follows `with` in its header, or else `()`.
    pub fn register<W: Workflow>(mut self, state: impl StateOf<W>) -> Self {
        let declaration = W::__declaration();
        self.refusal = self.refusal.or(Declaration::of::<W>(&self.db).err());
        self.programs.push(Arc::new(Program {
            definition: declaration.definition.clone(),
            build: Box::new(move |job, arguments| state.__build(job, arguments)),
            optional_inputs: &declaration.optional_inputs,
        }));
        self
    }

    /// Serves only these queues, each ahead of those that follow it. By default it serves all
    /// that its workflows use, in turn. A queue that none of them uses is an error.
    pub fn queues(mut self, queues: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.settings.queues = Some(queues.into_iter().map(Into::into).collect());
        self
    }

    /// The most jobs that it runs at once. The default is 10.
    ///
    /// A job does not count while it [waits](super::Run::wait) for a run. It goes on as soon as its wait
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

    /// How long a job may go on once it [is cancelled](super::JobContext::is_cancelled), by a shutdown
    /// or by its run. It is then dropped, and handed back with no attempt spent. The default is 25 s.
    pub fn grace(mut self, grace: Duration) -> Self {
        self.settings.grace = grace.min(FOR_EVER);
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
    pub async fn run_until(self, shutdown: impl Future) -> Result<()> {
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
                tokio::time::sleep(Duration::from_millis(250)).await;
            }
        };
        let store = tokio::select! {
            store = opening.instrument(debug_span!("worker.start")) => store?,
            _ = &mut shutdown => return Ok(()),
        };
        let grace = self.settings.grace;
        let (remote, mut ended) = self.spawn(store)?;
        let ended = tokio::select! {
            ended = &mut ended => ended,
            () = async { shutdown.await; } => {
                remote.shut_down(grace);
                ended.await
            }
        };
        ended.expect("the worker's thread does not panic")
    }

    /// Works until no job of its workflows and queues is running, queued or delayed.
    pub async fn run_until_idle(mut self) -> Result<()> {
        self.settings.until_idle = true;
        self.run_until(std::future::pending::<()>()).await
    }

    fn check(&self) -> Result<()> {
        self.refusal.clone().map_or(Ok(()), Err)?;
        let graphs = || {
            self.programs
                .iter()
                .map(|program| &program.definition.graph)
        };
        let twice = graphs().find(|a| graphs().filter(|b| a.name == b.name).count() > 1);
        let reason = if self.programs.is_empty() {
            "the worker has no workflow; call `register`".to_owned()
        } else if let Some(graph) = twice {
            format!(
                "two of the worker's workflows are stored as {:?}; rename one with `#[workflow(name = \"…\")]`",
                graph.name
            )
        } else if self.settings.queues.as_ref().is_some_and(Vec::is_empty) {
            "the worker has no queue; name one, or leave `queues` out to serve them all".to_owned()
        } else if self.settings.concurrency == 0 {
            "a worker's concurrency must be at least 1".to_owned()
        } else if !(SHORTEST_LEASE..=LONGEST_WAIT).contains(&self.settings.lease) {
            "a worker's lease must be between 100 ms and a day".to_owned()
        } else {
            return Ok(());
        };
        Err(Error::config(reason))
    }

    async fn open(&self) -> Result<Store> {
        let store = Store::open(&self.db).await?;
        let definitions: Vec<_> = self
            .programs
            .iter()
            .map(|program| &program.definition)
            .collect();
        if let Some(queues) = &self.settings.queues {
            queues::check(&store, &definitions, queues).await?;
        }
        for definition in definitions {
            store.register(definition).await?;
        }
        Ok(store)
    }

    fn spawn(self, store: Store) -> Result<(Remote, oneshot::Receiver<Result<()>>)> {
        let (outbox, inbox) = mpsc::unbounded_channel();
        let (end, ended) = oneshot::channel();
        let (remote, jobs) = (Remote(outbox.clone()), Handle::current());
        let failed = |error| Error::config(format!("the worker's thread cannot start: {error}"));
        let work = move || {
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build();
            let _ = end.send(runtime.map_err(failed).and_then(|runtime| {
                let coordinator =
                    Coordinator::new(store, self.programs, self.settings, jobs, outbox);
                runtime.block_on(coordinator.run(inbox))
            }));
        };
        let thread = std::thread::Builder::new().name("redis-orm-worker".to_owned());
        thread.spawn(work).map_err(failed)?;
        Ok((remote, ended))
    }
}

/// Shuts the coordinator down, at the latest when this is dropped.
struct Remote(mpsc::UnboundedSender<Message>);

impl Remote {
    fn shut_down(&self, grace: Duration) {
        let _ = self.0.send(Message::ShutDown(grace));
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        self.shut_down(Duration::ZERO);
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = self
            .programs
            .iter()
            .map(|program| &program.definition.graph.name);
        f.debug_struct("Worker")
            .field("workflows", &names.collect::<Vec<_>>())
            .field("settings", &self.settings)
            .finish()
    }
}
