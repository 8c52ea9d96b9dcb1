//! The handle on one run.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::value::{RawValue, to_raw_value};
use tracing::{Instrument, Span, debug_span};

use super::monitor::monitor;
use crate::workflow::define::{
    Definition, JobOutput, LentPlace, Location, Notes, Outcome, Values, Workflow,
};
use crate::workflow::store::{Control, PageOf, Store, StoredJob, raw};
use crate::workflow::types::{ItemMonitor, Monitor, Occurrence, RunId, RunStatus, WorkflowGraph};
use crate::{Error, Result};

/// How often `wait` reads the run unprompted, in case a fail-over lost its request to be told.
/// With a short time-out for the `Db`, it does so twice in that time instead.
const WAIT_POLL: Duration = Duration::from_secs(2);

/// With many callers waiting, each reads less often, so that they all read about once in this time.
const POLL_GAP: Duration = Duration::from_millis(5);

/// Each caller of `wait` holds the `Db`'s one of these, so its count of references is their number.
#[derive(Default)]
struct Waiting;

/// The longest outage that `wait` sits out.
const WAIT_OUTAGE: Duration = Duration::from_secs(60);

/// Stands for the workflow of a [`Run`] whose type is not at hand.
#[derive(Debug, Clone, Copy)]
pub enum Untyped {}

/// A handle on one run. Every call on a run that has expired or was deleted gives `NotFound`.
pub struct Run<W = Untyped> {
    pub(super) store: Store,
    id: RunId,
    definition: Arc<Definition>,
    is_new: bool,
    workflow: PhantomData<fn() -> W>,
}

impl<W> Run<W> {
    pub(super) fn new(store: Store, id: RunId, definition: Arc<Definition>) -> Self {
        Self {
            store,
            id,
            definition,
            is_new: false,
            workflow: PhantomData,
        }
    }

    /// Marks the handle as that of the call which created the run.
    pub(super) fn created(self) -> Self {
        Self {
            is_new: true,
            ..self
        }
    }

    /// Whether the call that gave this handle created the run. It is false if `start_once` or `debounce` found its key's run.
    pub fn is_new(&self) -> bool {
        self.is_new
    }

    /// Looks a run up, whatever its workflow.
    pub(super) async fn find(store: Store, id: RunId) -> Result<Self> {
        let definition = store.definition_of(id).await?;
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
        let starting = self.store.resume(self.id, &[RunStatus::Prepared]);
        starting.instrument(self.span("start")).await.map(drop)
    }

    /// Runs the failed and stopped jobs of a `Failed` or `Stopped` run again, the failed ones with all
    /// their retries. Jobs that succeeded are not run again, except `on failure` and `finally` ones.
    /// A run that was stopped in those goes on from there to its end, and one that was stopped before it
    /// was started is `Prepared` again.
    ///
    /// Its failed and stopped children are resumed as workers reach their statements. It does nothing to a `Running` run, and refuses a `Prepared` or `Finished` one.
    pub async fn resume(&self) -> Result<()> {
        let resuming = self
            .store
            .resume(self.id, &[RunStatus::Failed, RunStatus::Stopped]);
        match resuming.instrument(self.span("resume")).await? {
            status @ (RunStatus::Prepared | RunStatus::Finished) => Err(Error::Refused {
                reason: format!(
                    "run {} is {status}; only a failed or stopped run can be resumed",
                    self.id
                ),
            }),
            _ => Ok(()),
        }
    }

    /// Signals its running jobs, starts no more, and stops its children. It does nothing to a run that has ended.
    pub async fn stop(&self) -> Result<()> {
        self.control("stop", Control::Stop).await
    }

    /// Keeps it for `ttl` from now if it has ended, and otherwise for `ttl` from when it ends.
    pub async fn expire(&self, ttl: Duration) -> Result<()> {
        self.control("expire", Control::Expire(ttl)).await
    }

    /// Removes it with its children and all that it stored, and signals its running jobs.
    pub async fn delete(&self) -> Result<()> {
        self.control("delete", Control::Delete).await
    }

    /// Where it stands.
    pub async fn status(&self) -> Result<RunStatus> {
        self.store
            .status(self.id)
            .instrument(self.span("status"))
            .await
    }

    /// Its status and that of each job.
    pub async fn monitor(&self) -> Result<Monitor> {
        let reading = async {
            let state = self.store.run_state(self.id, &self.definition).await?;
            monitor(&self.store, &self.definition, state).await
        };
        reading.instrument(self.span("monitor")).await
    }

    /// Waits until it is finished, failed or stopped. It sits out an outage of up to a minute.
    ///
    /// A job that awaits this lends its place in its worker to other jobs meanwhile. If a thousand times
    /// the worker's `concurrency` are waiting already, it gives [`Error::Refused`].
    pub async fn wait(&self) -> Result<Monitor> {
        let waiting = async {
            let mut listener = self.store.listen_for_end(self.id).await;
            let poll = WAIT_POLL.min(self.store.db().settings().timeout / 2);
            let waiting = self.store.db().state::<Waiting>();
            let (mut failing_since, mut lent) = (None, None);
            loop {
                match self.store.state_if_ended(self.id, &self.definition).await {
                    Ok(Some(state)) => return monitor(&self.store, &self.definition, state).await,
                    Ok(None) => failing_since = None,
                    Err(error)
                        if error.is_outage()
                            && failing_since.get_or_insert_with(Instant::now).elapsed()
                                < WAIT_OUTAGE => {}
                    Err(error) => return Err(error),
                }
                if lent.is_none() {
                    lent = LentPlace::of_current_job()?;
                }
                let poll = poll.max(POLL_GAP * Arc::strong_count(&waiting) as u32);
                let _ = tokio::time::timeout(poll, listener.next()).await;
            }
        };
        waiting.instrument(self.span("wait")).await
    }

    /// Its inputs, as a JSON object.
    pub async fn input_json(&self) -> Result<Box<RawValue>> {
        raw(&Notes::strip(self.stored_input().await?))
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
        let items = self.job(job.as_ref())?.items(PageOf::Items, range);
        items.instrument(self.span("items")).await
    }

    /// A range of the failed items of a fan-out, in item order: `0..50` is the first fifty.
    pub async fn failed_items(
        &self,
        job: impl AsRef<str>,
        range: Range<usize>,
    ) -> Result<Vec<ItemMonitor>> {
        let items = self.job(job.as_ref())?.items(PageOf::FailedItems, range);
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

    pub(super) fn job(&self, name: &str) -> Result<StoredJob<'_>> {
        let position = self.graph().position(name);
        Ok(StoredJob {
            store: &self.store,
            run: self.id,
            definition: &self.definition,
            position: position.ok_or_else(|| Error::not_found("job", name))?,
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

    async fn control(&self, action: &'static str, control: Control) -> Result<()> {
        self.store
            .control(self.id, control)
            .instrument(self.span(action))
            .await
            .map(drop)
    }

    pub(super) fn span(&self, action: &'static str) -> Span {
        debug_span!("run", action, workflow = self.graph().name, id = %self.id)
    }
}

impl<W: Workflow> Run<W> {
    /// A job's output as later jobs see it, or `None` until there is one.
    pub async fn output<T>(&self, job: JobOutput<W, T, impl Sized>) -> Result<Option<T>> {
        let location = Location {
            workflow: &self.graph().name,
            run: Some(self.id),
            field: job.job,
        };
        let outcome = match job.job {
            // A workflow with no `output` has its `()` once it has finished.
            "" => (self.status().await? == RunStatus::Finished).then_some(Outcome::Skipped),
            name => self.outcome(name).await?,
        };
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

impl<W> Clone for Run<W> {
    fn clone(&self) -> Self {
        Self {
            is_new: self.is_new,
            ..Self::new(self.store.clone(), self.id, self.definition.clone())
        }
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
