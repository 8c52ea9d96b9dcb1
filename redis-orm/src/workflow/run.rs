//! The handle on one run.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use redis::ToRedisArgs;
use serde_json::value::{RawValue, to_raw_value};
use tracing::{Instrument, Span, debug_span};

use super::context::LentPlace;
use super::declare::Values;
use super::graph::Definition;
use super::items::{StoredJob, raw};
use super::limits::millis;
use super::output::Outcome;
use super::payload::Location;
use super::store::{CONTROL, RESUME, Store, not_found};
use super::{
    ItemMonitor, JobOutput, Monitor, Occurrence, RunId, RunStatus, Workflow, WorkflowGraph,
};
use crate::{Error, Result};

/// How often `wait` looks for itself, in case a fail-over lost its request to be told.
const WAIT_POLL: Duration = Duration::from_secs(2);

/// The longest outage that `wait` sits out.
const WAIT_OUTAGE: Duration = Duration::from_secs(60);

/// Stands for the workflow of a [`Run`] whose type is not at hand.
#[derive(Debug, Clone, Copy)]
pub enum Untyped {}

/// A handle on one run. Every call on a run that has expired or was deleted gives `NotFound`.
pub struct Run<W = Untyped> {
    store: Store,
    id: RunId,
    definition: Arc<Definition>,
    workflow: PhantomData<fn() -> W>,
}

impl<W> Run<W> {
    pub(super) fn new(store: Store, id: RunId, definition: Arc<Definition>) -> Self {
        Self {
            store,
            id,
            definition,
            workflow: PhantomData,
        }
    }

    /// Looks a run up, whatever its workflow.
    pub(super) async fn find(store: Store, id: RunId) -> Result<Self> {
        let header = store.snapshot(id, &[]).await?.header;
        let definition = store
            .definition(id.partition(), &header.fingerprint)
            .await?;
        Ok(Self::new(store, id, definition))
    }

    /// Its id.
    pub fn id(&self) -> RunId {
        self.id
    }

    /// The graph that it started with.
    pub fn graph(&self) -> &WorkflowGraph {
        &self.definition.graph
    }

    /// Starts it if it is `Prepared`, and otherwise does nothing.
    pub async fn start(&self) -> Result<()> {
        self.set_going("start", "p").await.map(drop)
    }

    /// Runs the failed and stopped jobs of a `Failed` or `Stopped` run again, the failed ones with all
    /// their retries. Jobs that succeeded are not run again, except `on failure` and `finally` ones.
    /// A run that was stopped in those goes on from there to its end, and one that was stopped before it
    /// was started is `Prepared` again.
    ///
    /// It does nothing to a `Running` run, and refuses a `Prepared` or `Finished` one.
    pub async fn resume(&self) -> Result<()> {
        match self.set_going("resume", "fs").await? {
            status @ (RunStatus::Prepared | RunStatus::Finished) => Err(Error::Refused {
                reason: format!(
                    "run {} is {status}; only a failed or stopped run can be resumed",
                    self.id
                ),
            }),
            _ => Ok(()),
        }
    }

    /// Signals its running jobs and starts no more. It does nothing to a run that has ended.
    pub async fn stop(&self) -> Result<()> {
        self.control("stop", None::<u64>).await.map(drop)
    }

    /// Keeps it for `ttl` from now if it has ended, and otherwise for `ttl` from when it ends.
    pub async fn expire(&self, ttl: Duration) -> Result<()> {
        self.control("expire", millis(ttl)).await.map(drop)
    }

    /// Removes it with all that it stored, and signals its running jobs.
    pub async fn delete(&self) -> Result<()> {
        self.control("delete", None::<u64>).await.map(drop)
    }

    /// Where it stands.
    pub async fn status(&self) -> Result<RunStatus> {
        let snapshot = self.store.snapshot(self.id, &[]);
        Ok(snapshot
            .instrument(self.span("status"))
            .await?
            .header
            .status)
    }

    /// Its status and that of each job.
    pub async fn monitor(&self) -> Result<Monitor> {
        let monitor = self.store.monitor(self.id, &self.definition);
        monitor.instrument(self.span("monitor")).await
    }

    /// Waits until it is finished, failed or stopped. It sits out an outage of up to a minute.
    ///
    /// A job that awaits this lends its place in its worker to other jobs meanwhile. If a thousand times
    /// the worker's `concurrency` are waiting already, it gives [`Error::Refused`].
    pub async fn wait(&self) -> Result<Monitor> {
        let waiting = async {
            let channel = self.store.end_channel();
            let mut listener = self
                .store
                .redis()
                .listen_for(&channel, &self.id.to_string())
                .await;
            let (mut answered, mut lent) = (Instant::now(), None);
            loop {
                match self.store.watch(self.id, &self.definition).await {
                    Ok(Some(monitor)) => return Ok(monitor),
                    Ok(None) => answered = Instant::now(),
                    Err(error) if error.is_outage() && answered.elapsed() < WAIT_OUTAGE => {}
                    Err(error) => return Err(error),
                }
                if lent.is_none() {
                    lent = LentPlace::of_current_job()?;
                }
                let _ = tokio::time::timeout(WAIT_POLL, listener.next()).await;
            }
        };
        waiting.instrument(self.span("wait")).await
    }

    /// Its inputs, as a JSON object.
    pub async fn input_json(&self) -> Result<Box<RawValue>> {
        raw(&self.stored_input().await?)
    }

    /// A job's output as JSON, or `None` unless it has succeeded. That of a fan-out is an array,
    /// with `null` for each item that was allowed to fail; [`items`](Self::items) reads one in pages.
    pub async fn output_json(&self, job: impl AsRef<str>) -> Result<Option<Box<RawValue>>> {
        let value = |outcome: &Outcome| match outcome {
            Outcome::Value(json) => raw(json).map(Some),
            _ => Ok(None),
        };
        match self.outcome(job.as_ref()).await? {
            Some(Outcome::Items(items)) => {
                let items = items.iter().map(value).collect::<Result<Vec<_>>>()?;
                to_raw_value(&items).map(Some).map_err(Error::server)
            }
            Some(outcome) => value(&outcome),
            None => Ok(None),
        }
    }

    /// The items of a fan-out whose positions are in `range`, up to 500 at a time.
    pub async fn items(
        &self,
        job: impl AsRef<str>,
        range: Range<usize>,
    ) -> Result<Vec<ItemMonitor>> {
        let items = self.job(job.as_ref())?.items("all", range);
        items.instrument(self.span("items")).await
    }

    /// A range of the failed items of a fan-out, in item order: `0..50` is the first fifty.
    pub async fn failed_items(
        &self,
        job: impl AsRef<str>,
        range: Range<usize>,
    ) -> Result<Vec<ItemMonitor>> {
        let items = self.job(job.as_ref())?.items("failed", range);
        items.instrument(self.span("failed_items")).await
    }

    /// A range of a job's recoverable errors, oldest first: `0..50` is the first fifty.
    pub async fn occurrences(
        &self,
        job: impl AsRef<str>,
        range: Range<usize>,
    ) -> Result<Vec<Occurrence>> {
        let occurrences = self.job(job.as_ref())?.occurrences(range);
        occurrences.instrument(self.span("occurrences")).await
    }

    fn job(&self, name: &str) -> Result<StoredJob<'_>> {
        let position = self.graph().position(name);
        Ok(StoredJob {
            store: &self.store,
            run: self.id,
            definition: &self.definition,
            position: position.ok_or_else(|| not_found("job", name))?,
        })
    }

    async fn outcome(&self, job: &str) -> Result<Option<Outcome>> {
        let outcome = self.job(job)?.outcome();
        outcome.instrument(self.span("output")).await
    }

    async fn stored_input(&self) -> Result<Vec<u8>> {
        self.store
            .input(self.id)
            .instrument(self.span("input"))
            .await
    }

    async fn set_going(&self, action: &'static str, from: &str) -> Result<RunStatus> {
        let call = self.store.on_run(&RESUME, self.id).arg(from);
        self.status_before(self.store.write(call).instrument(self.span(action)).await?)
    }

    /// These store nothing new, so they work whatever the eviction policy.
    async fn control(&self, action: &'static str, arg: impl ToRedisArgs) -> Result<RunStatus> {
        let call = self.store.on_run(&CONTROL, self.id).arg(action).arg(arg);
        self.status_before(self.store.read(call).instrument(self.span(action)).await?)
    }

    fn status_before(&self, reply: Option<Vec<u8>>) -> Result<RunStatus> {
        RunStatus::from_code(&reply.ok_or_else(|| not_found("run", self.id))?)
    }

    fn span(&self, action: &'static str) -> Span {
        debug_span!("run", action, workflow = self.graph().name, id = %self.id)
    }
}

impl<W: Workflow> Run<W> {
    /// A job's output as later jobs see it, or `None` until there is one.
    pub async fn output<T>(&self, job: JobOutput<W, T>) -> Result<Option<T>> {
        let location = Location {
            workflow: &self.graph().name,
            run: Some(self.id),
            field: job.job,
        };
        let outcome = self.outcome(job.job).await?;
        let output = outcome.as_ref().map(job.read).transpose();
        output.map_err(|error| location.unreadable(error))
    }

    /// The inputs that it was started with.
    pub async fn input(&self) -> Result<W> {
        let input = self.stored_input().await?;
        W::__read(&Values::new(
            self.definition.clone(),
            self.id,
            Some(&input),
        )?)
    }
}

impl Store {
    pub(super) async fn input(&self, id: RunId) -> Result<Vec<u8>> {
        let mut snapshot = self.snapshot(id, &["i".to_owned()]).await?;
        Ok(snapshot.fields.pop().flatten().unwrap_or_default())
    }
}

impl<W> Clone for Run<W> {
    fn clone(&self) -> Self {
        Self::new(self.store.clone(), self.id, self.definition.clone())
    }
}

impl<W> fmt::Debug for Run<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run")
            .field("workflow", &self.graph().name)
            .field("id", &self.id)
            .finish()
    }
}
