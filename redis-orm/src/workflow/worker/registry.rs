//! The workflows that are registered with a worker, and which stored graphs they can run.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::lane::Lane;
use super::matching::{MatchedJob, match_jobs};
use super::settings::Settings;
use crate::base::key::escape;
use crate::workflow::define::{Arguments, Declaration, Definition, JobResult, StateOf, Work};
use crate::workflow::store::{LaneKind, LaneName, ListedLane, Position, Store};

/// A lane that is due later than this is seen again long before then.
const LONGEST_WAIT_MS: u64 = u32::MAX as u64;

/// A workflow's state, without its type. It evaluates the statement at a position of the code's graph.
pub(super) trait Build: Send + Sync {
    fn build<'a>(&'a self, job: usize, arguments: &Arguments<'a>) -> JobResult<Work<'a>>;
}

impl<W: 'static> Build for Box<dyn StateOf<W>> {
    fn build<'a>(&'a self, job: usize, arguments: &Arguments<'a>) -> JobResult<Work<'a>> {
        self.__build(job, arguments)
    }
}

/// A workflow that was registered with the worker, with its state.
pub(super) struct Registered {
    pub(super) declaration: &'static Declaration,
    pub(super) state: Box<dyn Build>,
}

impl Registered {
    pub(super) fn definition(&self) -> &Arc<Definition> {
        &self.declaration.definition
    }

    pub(super) fn name(&self) -> &str {
        &self.definition().graph.name
    }
}

/// A stored graph whose runs a registered workflow can finish.
pub(super) struct ServedGraph {
    pub(super) definition: Arc<Definition>,
    pub(super) code: Arc<Registered>,
    /// One for each job of the stored graph.
    pub(super) jobs: Vec<MatchedJob>,
    /// The escaped names of those of its queues that the worker serves, with their ranks.
    queues: BTreeMap<String, usize>,
}

impl ServedGraph {
    /// The grades and the names of the lanes into which its jobs are released, in runs of this priority.
    pub(super) fn ready_lanes(&self, priority: i8) -> impl Iterator<Item = (u32, Rc<str>)> {
        let (kind, fingerprint) = (LaneKind::Ready, &*self.definition.fingerprint);
        self.queues.iter().map(move |(queue, &rank)| {
            let name = LaneName {
                kind,
                fingerprint,
                queue,
                priority,
            };
            (Position::new(rank, priority, 0).grade, name.join().into())
        })
    }
}

/// What the worker makes of a stored graph.
enum Standing {
    Served(Arc<ServedGraph>),
    /// The worker has its workflow, but cannot finish its runs, for this reason.
    Refused(String),
    /// It is of a workflow that the worker does not have.
    Foreign,
}

pub(super) struct Registry {
    pub(super) workflows: Vec<Arc<Registered>>,
    settings: Settings,
    /// The stored graphs that the worker has met, by fingerprint.
    graphs: RefCell<HashMap<String, Standing>>,
}

impl Registry {
    pub(super) fn new(workflows: Vec<Arc<Registered>>, settings: Settings) -> Self {
        let registry = Self {
            workflows,
            settings,
            graphs: RefCell::default(),
        };
        for workflow in &registry.workflows {
            let definition = workflow.definition();
            registry.meet(&definition.fingerprint, definition);
        }
        registry
    }

    fn meet(&self, fingerprint: &str, definition: &Arc<Definition>) {
        let standing = self.standing(definition);
        self.graphs
            .borrow_mut()
            .insert(fingerprint.to_owned(), standing);
    }

    fn standing(&self, definition: &Arc<Definition>) -> Standing {
        let graph = &definition.graph;
        let Some(code) = self.workflows.iter().find(|code| code.name() == graph.name) else {
            return Standing::Foreign;
        };
        match match_jobs(graph, code.declaration) {
            Ok(jobs) => Standing::Served(Arc::new(ServedGraph {
                definition: definition.clone(),
                code: code.clone(),
                jobs,
                queues: (graph.jobs.iter())
                    .filter_map(|job| Some((escape(&job.queue), self.settings.rank(&job.queue)?)))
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
    }

    fn ignores(&self, kind: LaneKind) -> bool {
        kind.holds_scopes() && !self.settings.with_scopes
    }

    /// Whether the worker has met the graph of this lane.
    pub(super) fn knows(&self, lane: &str) -> bool {
        LaneName::parse(lane).is_none_or(|lane| {
            lane.fingerprint.is_empty()
                || self.ignores(lane.kind)
                || self.graphs.borrow().contains_key(lane.fingerprint)
        })
    }

    /// Reads the graphs of these lanes that are new to it. One that cannot be read is tried again the next time.
    pub(super) async fn learn(&self, store: &Store, partition: u8, lanes: &[ListedLane]) {
        for ListedLane { name, .. } in lanes {
            if !self.knows(name)
                && let Some(lane) = LaneName::parse(name)
                && let Ok(definition) = store.definition_of_lane(partition, lane).await
            {
                self.meet(lane.fingerprint, &definition);
            }
        }
    }

    /// The graph of this lane, if the worker serves it.
    pub(super) fn served(&self, lane: &str) -> Option<Arc<ServedGraph>> {
        let fingerprint = LaneName::parse(lane)?.fingerprint;
        match self.graphs.borrow().get(fingerprint)? {
            Standing::Served(served) => Some(served.clone()),
            Standing::Refused(_) | Standing::Foreign => None,
        }
    }

    /// What a lane that was listed at `now` means to this worker.
    pub(super) fn lane(&self, listed: &ListedLane, now: Instant, backlog: bool) -> Option<Lane> {
        let LaneName {
            kind,
            queue,
            priority,
            ..
        } = LaneName::parse(&listed.name).filter(|lane| !self.ignores(lane.kind))?;
        let skipped = self.settings.skip_delays
            && !queue.is_empty()
            && matches!(kind, LaneKind::Delayed | LaneKind::ScopeTasks);
        let wait = if skipped {
            0
        } else {
            listed.wait_ms.min(LONGEST_WAIT_MS)
        };
        let served = self.served(&listed.name);
        let rank = served.and_then(|served| served.queues.get(queue).copied());
        Some(Lane {
            name: listed.name.as_str().into(),
            kind,
            due: now + Duration::from_millis(wait),
            position: rank.map(|rank| Position::new(rank, priority, listed.time)),
            backlog,
        })
    }

    /// The queues that the worker serves.
    pub(super) fn queues(&self) -> Vec<String> {
        self.settings.queues.clone().unwrap_or_else(|| {
            let mut queues = BTreeSet::new();
            for standing in self.graphs.borrow().values() {
                if let Standing::Served(served) = standing {
                    let jobs = &served.definition.graph.jobs;
                    queues.extend(jobs.iter().map(|job| job.queue.clone()));
                }
            }
            queues.into_iter().collect()
        })
    }

    /// Why the worker leaves the runs of some graphs alone, by fingerprint.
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

    /// How many graphs the worker has met.
    pub(super) fn size(&self) -> usize {
        self.graphs.borrow().len()
    }
}
