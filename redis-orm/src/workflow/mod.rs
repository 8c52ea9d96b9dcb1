//! Durable job graphs.
//!
//! A [`Job`] is a struct whose fields are its parameters, and [`workflow!`](macro@crate::workflow) wires jobs into
//! a graph. [`Db::start`](crate::Db::start) stores a [`Run`] of it, and a [`Worker`] in any process runs its jobs.
//!
//! ```no_run
//! use redis_orm::prelude::*;
//!
//! struct Double(u32);
//!
//! impl Job for Double {
//!     type Output = u32;
//!
//!     async fn perform(self, _: &JobContext) -> JobResult<u32> {
//!         Ok(self.0 * 2)
//!     }
//! }
//!
//! workflow! {
//!     Quadruple(n: u32);
//!     run Double(n) as twice;
//!     run Double(twice) as result after twice;
//! }
//!
//! # async fn example(db: Db) -> redis_orm::Result<()> {
//! let run = db.start(Quadruple { n: 10 }).await?;
//! Worker::new(&db).register::<Quadruple>(()).run_until_idle().await?;
//! assert_eq!(run.output(Quadruple::RESULT).await?, Some(40));
//! # Ok(()) }
//! ```
//!
//! | to | use |
//! | --- | --- |
//! | write a job | [`#[job]`](macro@crate::job), [`Job`], [`JobContext`], [`fatal`], [`retry_after`] |
//! | follow, stop or resume a run | [`Run`], [`Monitor`] |
//! | list and count runs | [`Runs`] |
//! | start runs at set times | [`Schedule`], [`Schedules`] |
//! | run jobs | [`Worker`] |
//! | build a tool that lacks the workflows' types | [`Workflows`], [`WorkflowGraph`] |

// Imports point only down: `client` and `worker` use `store`, which uses `define`, which uses `types`.
mod client;
mod define;
mod store;
mod types;
mod worker;

pub(crate) use client::{Posting, clear};
pub use client::{Run, Runs, Schedule, Schedules, ScopedRuns, Start, Untyped, Workflows};
pub use define::{
    Job, JobContext, JobError, JobFailure, JobOutput, JobResult, NoSignal, Payload, SignalOf,
    StateOf, Workflow, fatal, retry_after,
};
pub(crate) use store::deliver;
pub use types::{
    AttemptError, GraphJob, GraphLimit, GraphLink, ItemMonitor, JobAction, JobCounts, JobKind,
    JobMonitor, JobPhase, JobState, LimitInfo, LimitUse, Monitor, Occurrence, Progress, QueueDepth,
    Recurrence, RunCounts, RunId, RunLink, RunStatus, RunSummary, ScheduleInfo, ScopedRun,
    Throughput, WorkerInfo, WorkflowGraph, WorkflowInfo, printable,
};
pub use worker::{JobInfo, NextJob, Performed, Worker};

pub(crate) mod prelude {
    pub use super::{
        Job, JobContext, JobError, JobFailure, JobResult, JobState, Monitor, Run, RunId, RunStatus,
        Worker, Workflow, fatal, retry_after,
    };
}

pub(crate) mod private {
    pub use super::define::{
        Alias, Arguments, Awaitable, Child, Deadline, Declaration, Each, Fallible, Input,
        InputWriter, JobOptions, LimitOptions, Marks, Maybe, NoItemEquality, NoPayload, NoState,
        OfOutputJob, OfResult, OfState, Plain, Probe, Probed, Returned, Runnable, Startable, Timed,
        Values, Wait, Work, blank_graph, blank_job, graph_link, limit_key, state_of,
    };
}
