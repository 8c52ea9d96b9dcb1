//! The empty graphs and jobs that `workflow!` fills in, since it cannot name every field of a
//! `#[non_exhaustive]` struct.

use crate::workflow::types::{GraphJob, GraphLimit, GraphLink, JobKind, JobPhase, WorkflowGraph};

/// A graph with no inputs, link or jobs.
pub fn blank_graph(name: &str) -> WorkflowGraph {
    WorkflowGraph {
        name: name.to_owned(),
        version: 1,
        ttl_ms: None,
        inputs: Vec::new(),
        link: None,
        more_links: Vec::new(),
        failed_ttl_ms: None,
        jobs: Vec::new(),
    }
}

/// A job that uses nothing and is tried once.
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
        limit: None,
    }
}

/// A `link` statement.
pub fn graph_link(label: &str, input: Option<&str>) -> GraphLink {
    GraphLink {
        label: label.to_owned(),
        input: input.map(str::to_owned),
    }
}

/// A `limit(…)` option.
pub fn graph_limit(
    name: Option<&str>,
    concurrent: Option<u32>,
    rate: Option<u32>,
    period_ms: u64,
) -> GraphLimit {
    GraphLimit {
        name: name.map(str::to_owned),
        concurrent,
        rate,
        period_ms,
    }
}
