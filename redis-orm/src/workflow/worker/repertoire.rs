//! Which stored graphs a worker's code can run, and how their jobs map to it.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::Settings;
use super::lane::{Lane, LaneKind, LaneName};
use crate::base::key::escape;
use crate::workflow::declare::{Arguments, Step};
use crate::workflow::graph::Definition;
use crate::workflow::store::Store;
use crate::workflow::{JobResult, WorkflowGraph};

type Build = dyn for<'a> Fn(usize, &Arguments<'a>) -> JobResult<Step<'a>> + Send + Sync;

/// A registered workflow: its graph, and the code that builds each job from its position.
pub(super) struct Program {
    pub(super) definition: Arc<Definition>,
    pub(super) build: Box<Build>,
    /// For each input, whether a run may lack it.
    pub(super) optional_inputs: &'static [bool],
}

/// A stored graph that a program can finish.
pub(super) struct Served {
    pub(super) definition: Arc<Definition>,
    pub(super) program: Arc<Program>,
    /// For each stored job.
    pub(super) jobs: Vec<ServedJob>,
    /// The escaped names of the queues that the worker serves, with their ranks.
    queues: BTreeMap<String, usize>,
}

pub(super) struct ServedJob {
    /// Its position in the program's graph.
    pub(super) code: usize,
    /// What the program's code for it uses. That of a fan-out lists the items.
    pub(super) needs: Needs,
    pub(super) item_needs: Needs,
}

pub(super) struct Needs {
    pub(super) inputs: bool,
    /// By their stored positions.
    pub(super) outputs: Vec<usize>,
}

impl Served {
    /// The names and ranks of the lanes into which its jobs are released.
    pub(super) fn ready_lanes(&self) -> impl Iterator<Item = (String, usize)> {
        let name = |queue| ["r", &self.definition.fingerprint, queue].concat();
        self.queues
            .iter()
            .map(move |(queue, rank)| (name(queue.as_str()), *rank))
    }
}

/// Maps each job of `stored` to the code's, or says why the code cannot finish its runs.
fn match_jobs(stored: &WorkflowGraph, program: &Program) -> Result<Vec<ServedJob>, String> {
    let code = &program.definition.graph;
    if stored.version != code.version {
        let (run, worker) = (stored.version, code.version);
        return Err(format!(
            "the run has version {run}, and the worker has version {worker}"
        ));
    }
    for (input, optional) in code.inputs.iter().zip(program.optional_inputs) {
        if !stored.inputs.contains(input) && !optional {
            return Err(format!(
                "the worker needs the input `{input}`, which the run lacks"
            ));
        }
    }
    if let Some(input) = stored
        .inputs
        .iter()
        .find(|input| !code.inputs.contains(input))
    {
        return Err(format!(
            "the run has the input `{input}`, which the worker would ignore"
        ));
    }
    let jobs = stored.jobs.iter().enumerate().map(|(position, job)| {
        let name = &job.name;
        let at = code.position(name).ok_or_else(|| format!("the worker has no job `{name}`"))?;
        let now = &code.jobs[at];
        if (now.kind, now.phase, now.allow_failure) != (job.kind, job.phase, job.allow_failure) {
            return Err(format!(
                "the worker's `{name}` differs in `if`, `for`, `allow_failure`, `on failure` or `finally`"
            ));
        }
        let stored_position = |&used: &usize| {
            let used = &code.jobs[used].name;
            let earlier = stored.position(used);
            earlier.filter(|&earlier| stored.comes_after(position, earlier)).ok_or_else(|| {
                format!("the worker's `{name}` uses `{used}`, which does not come before it in the run")
            })
        };
        let needs = |inputs, outputs: &[usize]| {
            let outputs = outputs.iter().map(stored_position).collect::<Result<_, _>>();
            outputs.map(|outputs| Needs { inputs, outputs })
        };
        Ok(ServedJob {
            code: at,
            needs: needs(now.uses_inputs, &now.uses)?,
            item_needs: needs(now.items_use_inputs, &now.items_use)?,
        })
    });
    jobs.collect()
}

enum Standing {
    Served(Arc<Served>),
    Refused(String),
    /// It is of a workflow that the worker does not have.
    Foreign,
}

pub(super) struct Repertoire {
    pub(super) programs: Vec<Arc<Program>>,
    settings: Settings,
    /// By fingerprint.
    graphs: RefCell<HashMap<String, Standing>>,
}

impl Repertoire {
    pub(super) fn new(programs: Vec<Arc<Program>>, settings: Settings) -> Self {
        let repertoire = Self {
            programs,
            settings,
            graphs: RefCell::default(),
        };
        for program in &repertoire.programs {
            repertoire.judge(&program.definition.fingerprint, program.definition.clone());
        }
        repertoire
    }

    fn judge(&self, fingerprint: &str, definition: Arc<Definition>) {
        let graph = &definition.graph;
        let named = |program: &&Arc<Program>| program.definition.graph.name == graph.name;
        let standing = self
            .programs
            .iter()
            .find(named)
            .map_or(Standing::Foreign, |program| {
                match match_jobs(graph, program) {
                    Ok(jobs) => Standing::Served(Arc::new(Served {
                        definition: definition.clone(),
                        program: program.clone(),
                        jobs,
                        queues: (graph.jobs.iter())
                            .filter_map(|job| Some((escape(&job.queue), self.rank(&job.queue)?)))
                            .collect(),
                    })),
                    Err(reason) => {
                        tracing::warn!(
                            workflow = graph.name,
                            reason,
                            "worker leaves some runs alone"
                        );
                        Standing::Refused(reason)
                    }
                }
            });
        self.graphs
            .borrow_mut()
            .insert(fingerprint.to_owned(), standing);
    }

    fn rank(&self, queue: &str) -> Option<usize> {
        match &self.settings.queues {
            Some(queues) => queues.iter().position(|listed| listed == queue),
            None => Some(0),
        }
    }

    /// Whether the graph of this lane has been judged.
    pub(super) fn knows(&self, lane: &str) -> bool {
        LaneName::parse(lane).is_none_or(|lane| {
            lane.kind == LaneKind::Expiry || self.graphs.borrow().contains_key(lane.fingerprint)
        })
    }

    /// Judges the graphs of these lanes. One that cannot be read is tried again the next time.
    pub(super) async fn learn(&self, store: &Store, partition: u8, lanes: &[(String, u64)]) {
        for (name, _) in lanes {
            if !self.knows(name)
                && let Some(lane) = LaneName::parse(name)
                && let Ok(definition) = store.definition(partition, lane.fingerprint).await
            {
                self.judge(lane.fingerprint, definition);
            }
        }
    }

    pub(super) fn served(&self, lane: &str) -> Option<Arc<Served>> {
        match self
            .graphs
            .borrow()
            .get(LaneName::parse(lane)?.fingerprint)?
        {
            Standing::Served(served) => Some(served.clone()),
            Standing::Refused(_) | Standing::Foreign => None,
        }
    }

    /// The lane with this name, which is due in `wait` milliseconds.
    pub(super) fn lane(&self, name: &str, wait: u64, now: Instant, backlog: bool) -> Option<Lane> {
        let LaneName { kind, queue, .. } = LaneName::parse(name)?;
        let skipped = self.settings.skip_delays && kind == LaneKind::Delayed;
        let wait = if skipped {
            0
        } else {
            wait.min(u32::MAX.into())
        };
        Some(Lane {
            name: name.into(),
            kind,
            due: now + Duration::from_millis(wait),
            rank: self
                .served(name)
                .and_then(|served| served.queues.get(queue).copied()),
            backlog,
        })
    }

    /// The queues that the worker serves.
    pub(super) fn queues(&self) -> Vec<String> {
        self.settings.queues.clone().unwrap_or_else(|| {
            let mut queues = Vec::new();
            for standing in self.graphs.borrow().values() {
                if let Standing::Served(served) = standing {
                    queues.extend(
                        served
                            .definition
                            .graph
                            .jobs
                            .iter()
                            .map(|job| job.queue.clone()),
                    );
                }
            }
            queues.sort();
            queues.dedup();
            queues
        })
    }

    pub(super) fn refusals(&self) -> BTreeMap<String, String> {
        let graphs = self.graphs.borrow();
        let refused = graphs
            .iter()
            .filter_map(|(fingerprint, standing)| match standing {
                Standing::Refused(reason) => Some((fingerprint.clone(), reason.clone())),
                Standing::Served(_) | Standing::Foreign => None,
            });
        refused.collect()
    }

    /// How many graphs have been judged.
    pub(super) fn size(&self) -> usize {
        self.graphs.borrow().len()
    }
}
