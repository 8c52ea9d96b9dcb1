//! What tools see of the stored workflows, the live workers and the queues.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::graph::WorkflowGraph;

/// A stored workflow.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct WorkflowInfo {
    /// The graph that was last registered, with the workflow's name.
    pub graph: WorkflowGraph,
    /// Its runs by status.
    pub runs: RunCounts,
}

/// How many runs have each [`RunStatus`](crate::RunStatus).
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
    /// Partly random, and new each time that it runs.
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
    /// Whether it also serves the scopes inside its own.
    #[serde(default)]
    pub with_scopes: bool,
    /// Why it leaves the runs of some graphs alone, by the graph's fingerprint.
    pub refusals: BTreeMap<String, String>,
}

impl WorkerInfo {
    /// Whether it takes the jobs of a queue, in the runs of the graph with this fingerprint.
    pub(crate) fn serves(&self, workflow: &str, fingerprint: &str, queue: &str) -> bool {
        let has = |names: &[String], name| names.iter().any(|known| known == name);
        has(&self.workflows, workflow)
            && has(&self.queues, queue)
            && !self.refusals.contains_key(fingerprint)
    }
}

/// The jobs and items that wait in one queue of one workflow. Those of stopped and deleted runs are left out.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct QueueDepth {
    /// The workflow's stored name.
    pub workflow: String,
    /// The queue's name.
    pub queue: String,
    /// Those that wait for a worker.
    pub ready: u64,
    /// Those whose time has yet to come: by `delay`, `start_at` or a retry.
    pub delayed: u64,
    /// Those that wait for a limit.
    pub limited: u64,
    /// For how long the oldest of `ready` has waited. One that was handed back counts from the start of its run.
    pub oldest_ms: Option<u64>,
    /// Whether live workers serve them all.
    pub served: bool,
    /// Whether the queue is paused for any of them.
    pub paused: bool,
}

impl QueueDepth {
    /// Takes in more jobs of the same workflow and queue.
    pub(crate) fn add(&mut self, other: &Self) {
        self.ready += other.ready;
        self.delayed += other.delayed;
        self.limited += other.limited;
        self.oldest_ms = self.oldest_ms.max(other.oldest_ms);
        self.served &= other.served;
        self.paused |= other.paused;
    }
}
