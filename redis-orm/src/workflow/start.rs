//! Creating runs, and finding them again.

use std::fmt::Display;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use futures_util::future::join_all;
use tracing::{Instrument, Span, debug_span};

use super::declare::{Declaration, NewRun};
use super::graph::Definition;
use super::limits::millis;
use super::store::{START, Store, not_found, refusal};
use super::{Run, RunId, RunLink, RunStatus, Workflow, limits, payload};
use crate::base::error::Cause;
use crate::base::key::escape;
use crate::base::token;
use crate::{Db, Error, Result};

/// The script calls that `start_many` has in flight.
const BATCHES_IN_FLIGHT: usize = 4;

/// How new runs begin.
pub(super) enum Begin {
    Now,
    Prepared,
    At(SystemTime),
    Once(String),
}

impl Db {
    /// Starts a run with these inputs.
    pub fn start<W: Workflow>(&self, inputs: W) -> impl Future<Output = Result<Run<W>>> + Send {
        self.create_run(inputs, Begin::Now)
    }

    /// Stores a run that does nothing until [`Run::start`].
    pub fn prepare<W: Workflow>(&self, inputs: W) -> impl Future<Output = Result<Run<W>>> + Send {
        self.create_run(inputs, Begin::Prepared)
    }

    /// Starts a run whose first jobs wait until `time`, by the server's clock. A time after the
    /// year 9999 is refused.
    pub fn start_at<W: Workflow>(
        &self,
        time: impl Into<SystemTime>,
        inputs: W,
    ) -> impl Future<Output = Result<Run<W>>> + Send {
        self.create_run(inputs, Begin::At(time.into()))
    }

    /// Gives this workflow's run with `key`, and starts it only if there is none. It is safe to
    /// repeat after any error.
    pub fn start_once<W: Workflow>(
        &self,
        key: impl Display,
        inputs: W,
    ) -> impl Future<Output = Result<Run<W>>> + Send {
        self.create_run(inputs, Begin::Once(key.to_string()))
    }

    /// Starts up to 100,000 runs, and gives them in order.
    ///
    /// Inputs that cannot be stored are refused before any run starts. If Redis fails midway, the
    /// error is [`Error::PartlyStarted`], which says which runs did start.
    pub fn start_many<W: Workflow>(
        &self,
        inputs: impl IntoIterator<Item = W>,
    ) -> impl Future<Output = Result<Vec<Run<W>>>> + Send {
        let runs = inputs.into_iter().enumerate().map(|(position, inputs)| {
            Error::check_size(position + 1, limits::START_MANY, || {
                "a batch of runs".to_owned()
            })?;
            NewRun::of(&inputs)
        });
        let (runs, definition) = (
            runs.collect::<Result<Vec<_>>>(),
            &W::__declaration().definition,
        );
        async move {
            Declaration::of::<W>(self)?;
            let (runs, store) = (runs?, Store::open(self).await?);
            let ids = store.create_all(definition, &runs).await?;
            let handle = |id| Run::new(store.clone(), id, definition.clone());
            Ok(ids.into_iter().map(handle).collect())
        }
        .instrument(span("start_many", definition))
    }

    /// The run of this workflow with this id, which is a [`RunId`] or its text.
    pub fn run<W: Workflow>(
        &self,
        id: impl Display,
    ) -> impl Future<Output = Result<Run<W>>> + Send {
        let id = id.to_string().parse::<RunId>();
        async move {
            Declaration::of::<W>(self)?;
            let id = id?;
            let run = Run::<W>::find(Store::open(self).await?, id).await?;
            if run.graph().name != W::graph().name {
                return Err(not_found(&format!("{} run", W::graph().name), id));
            }
            Ok(run)
        }
        .instrument(span("run", &W::__declaration().definition))
    }

    fn create_run<W: Workflow>(
        &self,
        inputs: W,
        begin: Begin,
    ) -> impl Future<Output = Result<Run<W>>> + Send {
        let (run, definition) = (NewRun::of(&inputs), &W::__declaration().definition);
        async move {
            Declaration::of::<W>(self)?;
            let (run, store) = (run?, Store::open(self).await?);
            let (id, definition) = store.create_one(definition, run, &begin).await?;
            Ok(Run::new(store, id, definition))
        }
        .instrument(span("start", definition))
    }
}

fn span(action: &'static str, definition: &Definition) -> Span {
    debug_span!("workflow", action, workflow = definition.graph.name)
}

/// Runs that one script call creates, in one partition.
struct Batch<'a> {
    partition: u8,
    runs: &'a [NewRun],
    ids: Vec<RunId>,
}

impl<'a> Batch<'a> {
    fn new(partition: u8, runs: &'a [NewRun]) -> Self {
        Self {
            partition,
            runs,
            ids: runs.iter().map(|_| RunId::generate(partition)).collect(),
        }
    }
}

impl Store {
    /// Gives the run and its graph, which under `Begin::Once` may be an earlier run's.
    pub(super) async fn create_one(
        &self,
        definition: &Arc<Definition>,
        run: NewRun,
        begin: &Begin,
    ) -> Result<(RunId, Arc<Definition>)> {
        let partition = self.partition_of(match begin {
            Begin::Once(key) => {
                payload::check_name(key, "a `start_once` key")?;
                let [a, b, c, d, ..] = sha1_smol::Sha1::from(key).digest().bytes();
                u32::from_be_bytes([a, b, c, d]).into()
            }
            _ => token::number(),
        });
        let batch = Batch::new(partition, std::slice::from_ref(&run));
        Ok(match self.create(definition, &batch, begin).await? {
            Some((id, fingerprint)) => {
                (id.parse()?, self.definition(partition, &fingerprint).await?)
            }
            None => (batch.ids[0], definition.clone()),
        })
    }

    async fn create_all(&self, definition: &Definition, runs: &[NewRun]) -> Result<Vec<RunId>> {
        let (mut rest, mut batches, first) = (runs, Vec::new(), token::number() / 2);
        while !rest.is_empty() {
            let sizes = rest
                .iter()
                .map(|run| (definition.roots + 1, run.input.len()));
            let runs;
            (runs, rest) = rest.split_at(limits::fitting(sizes));
            batches.push(Batch::new(
                self.partition_of(first + batches.len() as u64),
                runs,
            ));
        }
        let mut started = Vec::with_capacity(runs.len());
        for wave in batches.chunks(BATCHES_IN_FLIGHT) {
            let calls = wave
                .iter()
                .map(|batch| self.create(definition, batch, &Begin::Now));
            let mut failure = None;
            for (batch, reply) in wave.iter().zip(join_all(calls).await) {
                started.extend(batch.ids.iter().map(|&id| reply.is_ok().then_some(id)));
                // An error that leaves a doubt is the one to report.
                if let Err(error) = reply
                    && !matches!(failure, Some(Error::Indeterminate { .. }))
                {
                    failure = Some(error);
                }
            }
            if let Some(error) = failure {
                started.resize(runs.len(), None);
                return Err(partly_started(&started, error));
            }
        }
        Ok(started.into_iter().flatten().collect())
    }

    /// Registers the graph first if the partition lacks it, and again if a `clear` comes in between.
    async fn create(
        &self,
        definition: &Definition,
        batch: &Batch<'_>,
        begin: &Begin,
    ) -> Result<Option<(String, String)>> {
        let mut first_refusal = None::<Instant>;
        loop {
            let reply = self.try_create(definition, batch, begin).await;
            if !matches!(&reply, Err(error) if refusal(error, "NOGRAPH").is_some())
                || first_refusal.is_some_and(|at| at.elapsed() > self.db().settings().timeout)
            {
                return reply;
            }
            first_refusal.get_or_insert_with(Instant::now);
            Box::pin(self.register(definition)).await?;
        }
    }

    async fn try_create(
        &self,
        definition: &Definition,
        batch: &Batch<'_>,
        begin: &Begin,
    ) -> Result<Option<(String, String)>> {
        let graph = &definition.graph;
        let (mut status, mut at, mut once) = (RunStatus::Running, String::new(), String::new());
        match begin {
            Begin::Now => {}
            Begin::Prepared => status = RunStatus::Prepared,
            Begin::At(time) => at = start_time(*time)?.to_string(),
            Begin::Once(key) => once = format!("{}:{}", escape(&graph.name), escape(key)),
        }
        let ttl = graph.ttl_ms.or(self.db().settings().run_ttl.map(millis));
        let ttl = ttl.map_or(-1, |ttl| ttl as i64);
        let mut call = self.on_partition(&START, batch.partition);
        call.push((&definition.fingerprint, status.code(), ttl, at, once));
        for (id, run) in batch.ids.iter().zip(batch.runs) {
            let link = graph.link.as_ref().zip(run.link.as_ref());
            let link = link.map(|(link, id)| RunLink::stored(&link.label, id));
            call.push((
                id.text(&mut [0; RunId::LEN]),
                &run.input,
                link.unwrap_or_default(),
            ));
        }
        self.write(call).await
    }
}

/// Milliseconds since the epoch. An earlier time is as much past as the epoch is.
fn start_time(time: SystemTime) -> Result<u64> {
    let since_epoch = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    if since_epoch > Duration::from_millis(limits::LATEST) {
        let reason = "a run cannot start after the year 9999; check the unit of the time";
        return Err(Error::Refused {
            reason: reason.to_owned(),
        });
    }
    Ok(millis(since_epoch))
}

fn partly_started(started: &[Option<RunId>], error: Error) -> Error {
    if started.iter().all(Option::is_none) {
        return error;
    }
    Error::PartlyStarted {
        runs: started
            .iter()
            .map(|id| id.map(|id| id.to_string()))
            .collect(),
        source: Cause::new(error),
    }
}
