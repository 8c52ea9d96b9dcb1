//! A graph with its stored text, its fingerprint, and what is worked out from it once.

use std::sync::Arc;

use super::stored_graph;
use crate::workflow::types::{JobKind, JobPhase, WorkflowGraph};
use crate::{Error, Result};

/// The length of a fingerprint.
pub(crate) const FINGERPRINT_LEN: usize = 12;

/// A graph, with what is derived from it.
#[derive(Debug)]
pub(crate) struct Definition {
    pub(crate) graph: WorkflowGraph,
    pub(crate) json: String,
    /// Names the graph in runs and lanes. It is the start of the SHA-1 of `json`.
    pub(crate) fingerprint: String,
    /// For each job, the jobs that come directly after it.
    pub(crate) next: Vec<Vec<usize>>,
    /// How many jobs a start queues.
    pub(crate) roots: usize,
    /// Those of them that have a limit, and neither `if` nor `for`.
    pub(crate) limited_roots: Vec<usize>,
    /// How many jobs are `on failure` or `finally`. Any job's end may queue them.
    pub(crate) handlers: usize,
}

impl Definition {
    /// Derives the rest from `graph`.
    pub(crate) fn new(graph: WorkflowGraph) -> Arc<Self> {
        let json = stored_graph::write(&graph);
        Self::derive(graph, json)
    }

    /// Reads a stored graph. It keeps the text as it is, since another release may write the same graph
    /// otherwise, and the fingerprint must not change.
    pub(crate) fn stored(json: String) -> Result<Arc<Self>> {
        let graph = stored_graph::read(&json);
        let graph = graph.ok_or_else(|| Error::server("a stored workflow graph is damaged"))?;
        Ok(Self::derive(graph, json))
    }

    fn derive(graph: WorkflowGraph, json: String) -> Arc<Self> {
        let mut fingerprint = sha1_smol::Sha1::from(&json).digest().to_string();
        fingerprint.truncate(FINGERPRINT_LEN);
        let mut next = vec![Vec::new(); graph.jobs.len()];
        graph.edges().for_each(|(from, to)| next[from].push(to));
        let roots = graph.first_jobs(JobPhase::Main).count();
        let is_limited = |&position: &usize| {
            graph.jobs[position].limit.is_some() && graph.jobs[position].kind == JobKind::Single
        };
        let limited_roots = graph
            .first_jobs(JobPhase::Main)
            .filter(is_limited)
            .collect();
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
            limited_roots,
            handlers,
        })
    }
}
