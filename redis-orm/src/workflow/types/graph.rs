//! A workflow's graph, as tools see it.

use std::fmt::Write;

use serde::{Deserialize, Serialize};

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
    /// How long a failed or stopped run is kept, in place of `ttl_ms`. The most that it can be, which reaches from the
    /// epoch to the end of the year 9999, means for ever.
    pub failed_ttl_ms: Option<u64>,
    /// The names of the inputs.
    pub inputs: Vec<String>,
    /// Its first `link`.
    pub link: Option<GraphLink>,
    /// Its other `link`s.
    pub more_links: Vec<GraphLink>,
    /// The jobs, in the order that they are written.
    pub jobs: Vec<GraphJob>,
    /// The position of the job whose output is the workflow's.
    pub output: Option<usize>,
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
    /// What its statement does.
    pub action: JobAction,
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
    /// For a fan-out, those of `uses` that its parameters use. The others are used only by its `for`.
    pub items_use: Vec<usize>,
    /// For a fan-out, whether its parameters use any input.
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
    /// How many of it may run at once, or in a period.
    pub limit: Option<GraphLimit>,
}

/// A job's `limit(…)`. Its numbers hold for each of its keys.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GraphLimit {
    /// The name under which jobs of any workflow and scope share it.
    pub name: Option<String>,
    /// The stored name of the `#[job]` function that declares it. With no `name`, that function's jobs in a scope share it.
    pub function: Option<String>,
    /// The most jobs that run at once.
    pub concurrent: Option<u32>,
    /// The most jobs that begin within `period_ms`.
    pub rate: Option<u32>,
    /// The period of the rate, or 0 if there is none.
    pub period_ms: u64,
}

/// What a statement of a workflow does.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum JobAction {
    /// It runs a job.
    Run,
    /// It waits for a signal.
    Wait {
        /// The signal's type, as it is written.
        signal: String,
        /// Whether it has a `timeout`.
        times_out: bool,
    },
    /// It waits for a time.
    Sleep,
    /// It runs a child workflow.
    Start {
        /// The child's type, as it is written.
        workflow: String,
    },
}

impl JobAction {
    /// The word that begins its statement.
    pub fn keyword(&self) -> &'static str {
        match self {
            Self::Run => "run",
            Self::Wait { .. } => "wait",
            Self::Sleep => "sleep",
            Self::Start { .. } => "start",
        }
    }

    pub(crate) fn times_out(&self) -> bool {
        matches!(self, Self::Wait { times_out, .. } if *times_out)
    }
}

/// When a job runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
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
#[non_exhaustive]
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
            let action = match job.action {
                JobAction::Run => String::new(),
                _ => format!("{} ", job.action.keyword()),
            };
            let name = job.name.replace(|c: char| !c.is_alphanumeric(), "_");
            let _ = writeln!(
                chart,
                "    j{position}{open}\"{phase}{action}{name}\"{close}"
            );
        }
        for (from, to) in self.edges() {
            let _ = writeln!(chart, "    j{from} --> j{to}");
        }
        if let Some(position) = self.output {
            let _ = writeln!(chart, "    j{position} -.-> output([\"output\"])");
        }
        chart
    }

    pub(crate) fn position(&self, job: &str) -> Option<usize> {
        self.jobs.iter().position(|known| known.name == job)
    }

    /// The jobs of a phase that come after none.
    pub(crate) fn first_jobs(&self, phase: JobPhase) -> impl Iterator<Item = usize> {
        let jobs = self.jobs.iter().enumerate();
        jobs.filter(move |(_, job)| job.phase == phase && job.after.is_empty())
            .map(|(position, _)| position)
    }

    /// Whether `job` comes after `earlier`, directly or not.
    pub(crate) fn comes_after(&self, job: usize, earlier: usize) -> bool {
        let (mut seen, mut stack) = (vec![false; self.jobs.len()], vec![job]);
        while let Some(next) = stack.pop() {
            let parents = self.jobs[next].after.iter();
            stack.extend(parents.filter(|&&parent| !std::mem::replace(&mut seen[parent], true)));
        }
        seen[earlier]
    }
}
