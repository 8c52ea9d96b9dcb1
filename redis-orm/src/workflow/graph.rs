//! A workflow's graph, as it is stored and as tools see it.

use std::fmt::Write;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::key::escape;
use crate::{Error, Result};

/// The length of a fingerprint.
pub(super) const FINGERPRINT_LEN: usize = 12;

/// The jobs of a workflow and how they are wired. A run keeps the graph that it started with.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WorkflowGraph {
    /// The stored name.
    pub name: String,
    /// The number that is bumped when a stored type changes.
    pub version: u32,
    /// How long a run is kept after it ends.
    pub ttl_ms: Option<u64>,
    /// The names of the inputs.
    pub inputs: Vec<String>,
    /// What its runs are tied to.
    pub link: Option<GraphLink>,
    /// The jobs, in the order that they are written.
    pub jobs: Vec<GraphJob>,
}

/// A workflow's `link` statement.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GraphLink {
    /// The kind of entity, such as `User`.
    pub label: String,
    /// The input that is the entity's id, if the expression is no more than that.
    pub input: Option<String>,
}

/// One job of a [`WorkflowGraph`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GraphJob {
    /// Its `as` name, or else its type's.
    pub name: String,
    /// When it runs.
    pub phase: JobPhase,
    /// How many times it runs.
    pub kind: JobKind,
    /// The positions of the jobs that it comes directly after.
    pub after: Vec<usize>,
    /// The positions of the jobs whose outputs it uses.
    pub uses: Vec<usize>,
    /// Whether it uses any input.
    pub uses_inputs: bool,
    /// Of a fan-out, the positions of the outputs that its items use, and not only its `for`.
    pub items_use: Vec<usize>,
    /// Of a fan-out, whether its items use any input.
    pub items_use_inputs: bool,
    /// Its queue.
    pub queue: String,
    /// How long it waits once it is ready.
    pub delay_ms: u64,
    /// The attempts that it has after the first.
    pub retries: u32,
    /// The wait before its first retry.
    pub backoff_ms: u64,
    /// Whether every retry waits the same, in place of doubling.
    pub fixed_backoff: bool,
    /// How long one attempt may take.
    pub timeout_ms: Option<u64>,
    /// Whether later jobs run even if it fails.
    pub allow_failure: bool,
}

/// When a job runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobPhase {
    /// As part of the graph.
    Main,
    /// When the graph has failed.
    OnFailure,
    /// When the graph has ended either way.
    Finally,
}

/// How many times a job runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobKind {
    /// Once.
    Single,
    /// Once, if its `if` holds.
    Conditional,
    /// Once for each item of its `for`.
    FanOut,
}

impl WorkflowGraph {
    /// Each wire, as the positions of the earlier job and the later one.
    pub fn edges(&self) -> impl Iterator<Item = (usize, usize)> {
        let jobs = self.jobs.iter().enumerate();
        jobs.flat_map(|(to, job)| job.after.iter().map(move |&from| (from, to)))
    }

    /// The graph as a Mermaid flowchart.
    pub fn mermaid(&self) -> String {
        let mut chart = "flowchart TD\n".to_owned();
        for (position, job) in self.jobs.iter().enumerate() {
            let (open, close) = match job.kind {
                JobKind::Single => ("[", "]"),
                JobKind::Conditional => ("{{", "}}"),
                JobKind::FanOut => ("[[", "]]"),
            };
            let phase = match job.phase {
                JobPhase::Main => "",
                JobPhase::OnFailure => "on failure: ",
                JobPhase::Finally => "finally: ",
            };
            let name = job.name.replace(|c: char| !c.is_alphanumeric(), "_");
            let _ = writeln!(chart, "    j{position}{open}\"{phase}{name}\"{close}");
        }
        for (from, to) in self.edges() {
            let _ = writeln!(chart, "    j{from} --> j{to}");
        }
        chart
    }

    pub(super) fn position(&self, job: &str) -> Option<usize> {
        self.jobs.iter().position(|known| known.name == job)
    }

    /// The jobs of a phase that come after none.
    pub(super) fn first_jobs(&self, phase: JobPhase) -> impl Iterator<Item = usize> {
        let jobs = self.jobs.iter().enumerate();
        jobs.filter(move |(_, job)| job.phase == phase && job.after.is_empty())
            .map(|(position, _)| position)
    }

    /// Whether `job` comes after `earlier`, directly or not.
    pub(super) fn comes_after(&self, job: usize, earlier: usize) -> bool {
        let (mut seen, mut stack) = (vec![false; self.jobs.len()], vec![job]);
        while let Some(next) = stack.pop() {
            let parents = self.jobs[next].after.iter();
            stack.extend(parents.filter(|&&parent| !std::mem::replace(&mut seen[parent], true)));
        }
        seen[earlier]
    }

    /// Whether every position in it names a job. Stored text may not be what this library wrote.
    fn is_sound(&self) -> bool {
        let mut positions = self
            .jobs
            .iter()
            .flat_map(|job| job.after.iter().chain(&job.uses).chain(&job.items_use));
        positions.all(|&position| position < self.jobs.len())
    }
}

/// A graph with no inputs, link or jobs, for `workflow!` to fill in.
pub fn blank_graph(name: &str) -> WorkflowGraph {
    WorkflowGraph {
        name: name.to_owned(),
        version: 1,
        ttl_ms: None,
        inputs: Vec::new(),
        link: None,
        jobs: Vec::new(),
    }
}

/// A job that uses nothing and is tried once, for `workflow!` to fill in.
pub fn blank_job(name: &str, queue: &str) -> GraphJob {
    GraphJob {
        name: name.to_owned(),
        phase: JobPhase::Main,
        kind: JobKind::Single,
        after: Vec::new(),
        uses: Vec::new(),
        uses_inputs: false,
        items_use: Vec::new(),
        items_use_inputs: false,
        queue: queue.to_owned(),
        delay_ms: 0,
        retries: 0,
        backoff_ms: 0,
        fixed_backoff: false,
        timeout_ms: None,
        allow_failure: false,
    }
}

/// A `link` statement, for `workflow!`.
pub fn graph_link(label: &str, input: Option<&str>) -> GraphLink {
    GraphLink {
        label: label.to_owned(),
        input: input.map(str::to_owned),
    }
}

/// A graph, with what is derived from it.
#[derive(Debug)]
pub(super) struct Definition {
    pub(super) graph: WorkflowGraph,
    pub(super) json: String,
    pub(super) fingerprint: String,
    /// For each job, the jobs that come directly after it.
    pub(super) next: Vec<Vec<usize>>,
    /// How many jobs a start queues.
    pub(super) roots: usize,
    /// How many jobs are `on failure` or `finally`. Any job's end may queue them.
    pub(super) handlers: usize,
}

impl Definition {
    /// Derives the rest from `graph`.
    pub(super) fn new(graph: WorkflowGraph) -> Arc<Self> {
        let json = serde_json::to_string(&graph).expect("a graph is plain data");
        Self::derive(graph, json)
    }

    /// Keeps the text, and so the fingerprint, which another release may have written otherwise.
    pub(super) fn stored(json: String) -> Result<Arc<Self>> {
        let graph = serde_json::from_str(&json)
            .ok()
            .filter(WorkflowGraph::is_sound);
        let graph = graph.ok_or_else(|| Error::server("a stored workflow graph is damaged"))?;
        Ok(Self::derive(graph, json))
    }

    fn derive(graph: WorkflowGraph, json: String) -> Arc<Self> {
        let mut fingerprint = sha1_smol::Sha1::from(&json).digest().to_string();
        fingerprint.truncate(FINGERPRINT_LEN);
        let mut next = vec![Vec::new(); graph.jobs.len()];
        graph.edges().for_each(|(from, to)| next[from].push(to));
        let roots = graph.first_jobs(JobPhase::Main).count();
        let handlers = graph
            .jobs
            .iter()
            .filter(|job| job.phase != JobPhase::Main)
            .count();
        Arc::new(Self {
            graph,
            json,
            fingerprint,
            next,
            roots,
            handlers,
        })
    }

    /// A queue of this graph, as lanes name it.
    pub(super) fn queue(&self, name: &str) -> String {
        self.fingerprint.clone() + &escape(name)
    }
}
