//! The empty graphs and jobs that `workflow!` fills in, since it cannot name every field of a
//! `#[non_exhaustive]` struct.

use crate::workflow::types::{
    GraphJob, GraphLimit, GraphLink, JobAction, JobKind, JobPhase, WorkflowGraph,
};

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
        output: None,
    }
}

/// The options that one `#[job(…)]` sets.
#[derive(Debug, Clone, Copy)]
#[allow(missing_docs, reason = "each is the field of `GraphJob` with its name")]
pub struct JobOptions {
    pub queue: Option<&'static str>,
    pub delay_ms: Option<u64>,
    pub retries: Option<u32>,
    pub backoff_ms: Option<u64>,
    pub fixed_backoff: bool,
    pub timeout_ms: Option<u64>,
    pub limit: Option<LimitOptions>,
}

/// A `limit(…)` option.
#[derive(Debug, Clone, Copy)]
#[allow(
    missing_docs,
    reason = "each is the field of `GraphLimit` with its name"
)]
pub struct LimitOptions {
    pub name: Option<&'static str>,
    pub function: Option<&'static str>,
    pub concurrent: Option<u32>,
    pub rate: Option<u32>,
    pub period_ms: u64,
    /// It has a `key`.
    pub has_key: bool,
}

impl JobOptions {
    pub(crate) const NONE: Self = Self {
        queue: None,
        delay_ms: None,
        retries: None,
        backoff_ms: None,
        fixed_backoff: false,
        timeout_ms: None,
        limit: None,
    };

    /// For the options of a function, the key under which its job reaches its limit as the run starts. A key
    /// over the function's parameters gives `None`, since only a worker evaluates those.
    pub fn key_at_start(&self, header_key: String) -> Option<String> {
        match self.limit {
            Some(limit) => (!limit.has_key).then(String::new),
            None => Some(header_key),
        }
    }

    fn apply(self, job: &mut GraphJob) {
        if let Some(queue) = self.queue {
            job.queue = queue.to_owned();
        }
        if let Some(backoff_ms) = self.backoff_ms {
            (job.backoff_ms, job.fixed_backoff) = (backoff_ms, self.fixed_backoff);
        }
        if let Some(limit) = self.limit {
            job.limit = Some(GraphLimit {
                name: limit.name.map(str::to_owned),
                function: limit.function.map(str::to_owned),
                concurrent: limit.concurrent,
                rate: limit.rate,
                period_ms: limit.period_ms,
            });
        }
        job.delay_ms = self.delay_ms.unwrap_or(job.delay_ms);
        job.retries = self.retries.unwrap_or(job.retries);
        job.timeout_ms = self.timeout_ms.or(job.timeout_ms);
    }
}

/// A job that uses nothing. Each of `options` overrides the defaults, and those before it.
pub fn blank_job(name: &str, options: impl IntoIterator<Item = JobOptions>) -> GraphJob {
    let mut job = GraphJob {
        name: name.to_owned(),
        action: JobAction::Run,
        phase: JobPhase::Main,
        kind: JobKind::Single,
        after: Vec::new(),
        uses: Vec::new(),
        uses_inputs: false,
        items_use: Vec::new(),
        items_use_inputs: false,
        queue: "default".to_owned(),
        delay_ms: 0,
        retries: 3,
        backoff_ms: 1000,
        fixed_backoff: false,
        timeout_ms: None,
        allow_failure: false,
        limit: None,
    };
    options
        .into_iter()
        .for_each(|options| options.apply(&mut job));
    job
}

/// A `link` statement.
pub fn graph_link(label: &str, input: Option<&str>) -> GraphLink {
    GraphLink {
        label: label.to_owned(),
        input: input.map(str::to_owned),
    }
}
