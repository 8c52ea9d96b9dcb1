//! Workflows, runs, workers and queues by name, for tools that lack the workflows' types.

use std::collections::BTreeMap;
use std::fmt::Display;

use futures_util::FutureExt;
use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tracing::{Instrument, debug_span};

use super::declare::InputWriter;
use super::graph::Definition;
use super::start::Begin;
use super::store::{DEPTHS, Store, WORKERS, if_found};
use super::worker::{LaneKind, LaneName};
use super::{GraphJob, Run, RunId, Runs, WorkflowGraph, limits};
use crate::base::error::{BoxError, Cause};
use crate::base::key::unescape_text;
use crate::{Db, Error, Result};

impl Db {
    /// The stored workflows and their runs, by name.
    pub fn workflows(&self) -> Workflows {
        Workflows { db: self.clone() }
    }
}

/// Lists and operates workflows without their types. A workflow is stored by its first run, or by
/// the first worker that registers it.
#[derive(Debug, Clone)]
pub struct Workflows {
    db: Db,
}

/// A stored workflow.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct WorkflowInfo {
    /// The graph that was last registered, with the workflow's name.
    pub graph: WorkflowGraph,
    /// Its runs by status.
    pub runs: RunCounts,
}

/// How many runs have each [`RunStatus`](super::RunStatus).
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RunCounts {
    /// Stored and not started.
    pub prepared: u64,
    /// With jobs to run.
    pub running: u64,
    /// Ended well.
    pub finished: u64,
    /// Ended by a job's failure.
    pub failed: u64,
    /// Ended by `stop`.
    pub stopped: u64,
}

/// A live worker, as it last described itself.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WorkerInfo {
    /// Random, and new each time that it runs.
    pub id: String,
    /// Its machine's name.
    pub host: String,
    /// Its process.
    pub pid: u32,
    /// The most jobs that it runs at once.
    pub concurrency: usize,
    /// The jobs that it is running.
    pub running: usize,
    /// The stored names of its workflows.
    pub workflows: Vec<String>,
    /// Its queues, in priority order if it was given one.
    pub queues: Vec<String>,
    /// Why it leaves the runs of some graphs alone, by the graph's fingerprint.
    pub refusals: BTreeMap<String, String>,
}

/// The jobs that wait in one queue of one workflow. A fan-out's undealt items count as one job.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct QueueDepth {
    /// The workflow's stored name.
    pub workflow: String,
    /// The queue's name.
    pub queue: String,
    /// The jobs that wait for a worker.
    pub ready: u64,
    /// The jobs that were queued for a time: by `delay`, `start_at` or a retry.
    pub delayed: u64,
}

impl Workflows {
    /// Every stored workflow, by name.
    pub async fn list(&self) -> Result<Vec<WorkflowInfo>> {
        async {
            let names = Store::open(&self.db).await?.names().await?;
            let reads = names.iter().map(|name| self.get(name).map(if_found));
            Ok(try_join_all(reads).await?.into_iter().flatten().collect())
        }
        .instrument(debug_span!("workflows.list"))
        .await
    }

    /// The workflow with this stored name.
    pub async fn get(&self, name: &str) -> Result<WorkflowInfo> {
        async {
            let latest = Store::open(&self.db).await?.latest(name).await?;
            let graph = latest.graph.clone();
            let [prepared, running, finished, failed, stopped] =
                self.runs().workflow(name).counts().await?;
            let runs = RunCounts {
                prepared,
                running,
                finished,
                failed,
                stopped,
            };
            Ok(WorkflowInfo { graph, runs })
        }
        .instrument(debug_span!("workflows.get", name))
        .await
    }

    /// The runs of every workflow, newest first.
    pub fn runs(&self) -> Runs {
        Runs::new(self.db.clone())
    }

    /// The run with this id, which is a [`RunId`] or its text.
    pub fn run(&self, id: impl Display) -> impl Future<Output = Result<Run>> + Send {
        let id = id.to_string().parse::<RunId>();
        async move {
            let id = id?;
            Run::find(Store::open(&self.db).await?, id).await
        }
        .instrument(debug_span!("workflows.run"))
    }

    /// Starts a run of the graph last registered under `name`. `inputs` is a JSON object with
    /// exactly the workflow's inputs; a value of the wrong type fails the first job that uses it.
    ///
    /// `link` is the id of the linked entity. It is needed only if the workflow's `link` is more
    /// than the name of an input that is a string or a number.
    pub async fn start(&self, name: &str, inputs: &str, link: Option<&str>) -> Result<Run> {
        async {
            Error::check_size(inputs.len(), limits::PAYLOAD, || {
                format!("the JSON of the inputs of {name}")
            })?;
            let store = Store::open(&self.db).await?;
            let definition = store.latest(name).await?;
            let run = write_inputs(&definition.graph, inputs, link)?.finish()?;
            let (id, definition) = store.create_one(&definition, run, &Begin::Now).await?;
            Ok(Run::new(store, id, definition))
        }
        .instrument(debug_span!("workflows.start", name))
        .await
    }

    /// The workers that are alive.
    pub async fn workers(&self) -> Result<Vec<WorkerInfo>> {
        async { Store::open(&self.db).await?.workers().await }
            .instrument(debug_span!("workflows.workers"))
            .await
    }

    /// The queues that hold jobs, by workflow and name.
    pub async fn queues(&self) -> Result<Vec<QueueDepth>> {
        async {
            let store = Store::open(&self.db).await?;
            let reads = store.partitions().map(|partition| {
                store.read::<Vec<(String, u64)>>(store.on_partition(&DEPTHS, partition))
            });
            let mut depths = BTreeMap::new();
            for (partition, lanes) in store.partitions().zip(try_join_all(reads).await?) {
                for (name, length) in lanes {
                    let lane = LaneName::parse(&name).filter(|lane| lane.kind.holds_tasks());
                    let Some(lane) = lane else { continue };
                    let definition = store.definition(partition, lane.fingerprint).await;
                    let Some(definition) = if_found(definition)? else {
                        continue;
                    };
                    let key = (definition.graph.name.clone(), unescape_text(lane.queue));
                    let (ready, delayed) = depths.entry(key).or_insert((0, 0));
                    *if lane.kind == LaneKind::Delayed {
                        delayed
                    } else {
                        ready
                    } += length;
                }
            }
            let depth = |((workflow, queue), (ready, delayed))| QueueDepth {
                workflow,
                queue,
                ready,
                delayed,
            };
            Ok(depths.into_iter().map(depth).collect())
        }
        .instrument(debug_span!("workflows.queues"))
        .await
    }
}

fn write_inputs<'a>(
    graph: &'a WorkflowGraph,
    inputs: &str,
    link: Option<&str>,
) -> Result<InputWriter<'a>> {
    let invalid = |field: Option<&String>, reason: BoxError| Error::Invalid {
        model: graph.name.clone(),
        id: "new run".to_owned(),
        field: field.cloned(),
        source: Cause::new(reason),
    };
    let given: BTreeMap<String, Box<RawValue>> =
        serde_json::from_str(inputs).map_err(|error| invalid(None, error.into()))?;
    let expected = format!("the inputs are {:?}", graph.inputs);
    if let Some(unknown) = given.keys().find(|name| !graph.inputs.contains(name)) {
        return Err(invalid(
            Some(unknown),
            format!("it is unknown; {expected}").into(),
        ));
    }
    let mut writer = InputWriter::new(graph);
    for name in &graph.inputs {
        let missing = || invalid(Some(name), format!("it is missing; {expected}").into());
        let value = given.get(name).ok_or_else(missing)?;
        writer.add(name, |json| serde_json::to_writer(json, value))?;
    }
    match (&graph.link, link) {
        (None, None) => {}
        (None, Some(_)) => return Err(invalid(None, "the workflow has no `link`".into())),
        (Some(_), Some(id)) => writer.link(id),
        (Some(declared), None) => {
            let json = declared.input.as_ref().and_then(|name| given.get(name));
            let reason = || format!("give the id of its linked {}", declared.label).into();
            let id = json.and_then(|json| plain_text(json.get()));
            writer.link(id.ok_or_else(|| invalid(None, reason()))?);
        }
    }
    Ok(writer)
}

/// A JSON string or number as `Display` shows it.
fn plain_text(json: &str) -> Option<String> {
    let is_number = json.starts_with(|c: char| c == '-' || c.is_ascii_digit());
    let number = is_number.then(|| json.to_owned());
    number.or_else(|| serde_json::from_str(json).ok())
}

impl Store {
    async fn workers(&self) -> Result<Vec<WorkerInfo>> {
        let mut workers = BTreeMap::new();
        for offset in (0..).step_by(limits::PAGE) {
            let call = self.on_catalogue(&WORKERS).arg((offset, limits::PAGE));
            let page: Vec<Option<String>> = self.read(call).await?;
            for json in page.iter().flatten() {
                let worker: WorkerInfo = serde_json::from_str(json).map_err(Error::server)?;
                workers.insert(worker.id.clone(), worker);
            }
            if page.len() < limits::PAGE {
                break;
            }
        }
        Ok(workers.into_values().collect())
    }

    /// The worker that some of these jobs need, if no live one serves them.
    pub(super) async fn missing_worker(
        &self,
        definition: &Definition,
        due: &[&GraphJob],
    ) -> Result<Option<String>> {
        let name = &definition.graph.name;
        let mut workers = self.workers().await?;
        workers.retain(|worker| worker.workflows.contains(name));
        let refusal = |worker: &WorkerInfo| worker.refusals.get(&definition.fingerprint).cloned();
        Ok(due.iter().find_map(|job| {
            let mut serving = workers
                .iter()
                .filter(|worker| worker.queues.contains(&job.queue));
            if serving.any(|worker| refusal(worker).is_none()) {
                return None;
            }
            Some(match workers.iter().find_map(refusal) {
                Some(reason) => format!("a worker that can finish it: {reason}"),
                None => format!("a worker for {name} on the queue `{}`", job.queue),
            })
        }))
    }
}
