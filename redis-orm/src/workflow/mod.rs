//! Durable job graphs.
//!
//! `declare` is what `workflow!` expands to, `store` holds the keys and the scripts, `start`, `run`,
//! `list` and `catalogue` are the client's calls, and `worker` runs the jobs.

mod catalogue;
mod clear;
mod context;
mod declare;
mod graph;
mod host;
mod id;
mod items;
mod job;
mod limits;
mod list;
mod monitor;
mod output;
mod payload;
mod plan;
mod record;
mod run;
mod start;
mod store;
mod worker;

pub use catalogue::{QueueDepth, RunCounts, WorkerInfo, WorkflowInfo, Workflows};
pub(crate) use clear::clear;
pub use context::JobContext;
pub use declare::{StateOf, Workflow};
pub use graph::{GraphJob, GraphLink, JobKind, JobPhase, WorkflowGraph};
pub use id::RunId;
pub use items::{ItemMonitor, Occurrence};
pub use job::{Job, JobError, JobFailure, JobResult, fatal, retry_after};
pub use list::Runs;
pub use monitor::{
    AttemptError, JobMonitor, JobState, Monitor, Progress, RunLink, RunStatus, RunSummary,
};
pub use output::JobOutput;
pub use payload::Payload;
pub use run::{Run, Untyped};
pub use worker::Worker;

pub(crate) mod prelude {
    pub use super::{
        Job, JobContext, JobError, JobFailure, JobResult, JobState, Monitor, Run, RunId, RunStatus,
        Worker, Workflow, fatal, retry_after,
    };
}

pub(crate) mod private {
    pub use super::declare::{
        Arguments, Declaration, Input, InputWriter, NoItemEquality, Runnable, Step, Values,
    };
    pub use super::graph::{blank_graph, blank_job, graph_link};
    pub use super::output::{Each, Fallible, Maybe};
}
