//! The plain data of workflows: ids, statuses, graphs, monitors and limits. Nothing here talks to Redis.

mod graph;
mod id;
mod items;
pub(crate) mod limits;
mod link;
mod monitor;
mod overview;
mod printable;
mod schedule;
mod status;
mod throughput;
pub(crate) mod time;
mod usage;

pub use graph::{GraphJob, GraphLimit, GraphLink, JobAction, JobKind, JobPhase, WorkflowGraph};
pub use id::RunId;
pub use items::{ItemMonitor, Occurrence};
pub use link::RunLink;
pub use monitor::{AttemptError, JobMonitor, Monitor, Progress, RunSummary};
pub use overview::{QueueDepth, RunCounts, WorkerInfo, WorkflowInfo};
pub use printable::printable;
pub use schedule::{Recurrence, ScheduleInfo};
pub use status::{JobState, RunStatus};
pub use throughput::{JobCounts, Throughput};
pub use usage::{LimitInfo, LimitUse, ScopedRun};
