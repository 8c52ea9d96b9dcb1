//! What users declare: jobs, the context that a job runs in, and what `workflow!` expands to.
//!
//! Nothing here talks to Redis. A job reaches its worker through [`Host`].

mod alias;
mod blank;
mod context;
mod definition;
mod error;
mod function;
mod host;
mod inputs;
mod job;
mod notes;
mod output;
mod payload;
mod statement;
mod stored_graph;
mod ticks;
mod trace;
mod tracking;
mod waiting;
mod workflow;

pub use alias::{Alias, Marks, OfOutputJob, OfResult, OfState};
pub use blank::{JobOptions, LimitOptions, blank_graph, blank_job, graph_link};
pub use context::JobContext;
pub(crate) use context::LentPlace;
pub(crate) use definition::{Definition, FINGERPRINT_LEN};
pub(crate) use error::{Directive, describe};
pub use error::{JobError, JobFailure, JobResult, fatal, retry_after};
pub use function::{NoState, Returned, state_of};
pub(crate) use host::{EndedStep, Host, Identity};
pub use inputs::{Input, InputWriter, Values};
pub(crate) use inputs::{Inputs, NewRun};
pub use job::Job;
pub(crate) use notes::Notes;
pub(crate) use output::Outcome;
pub use output::{Each, Fallible, JobOutput, Maybe, NoSignal, Plain, Timed};
pub use payload::Payload;
pub(crate) use payload::{Location, check_name};
pub use statement::{Arguments, NoItemEquality, Runnable, Work, limit_key};
pub(crate) use ticks::{Tick, Ticks};
pub(crate) use trace::Trace;
pub use waiting::{
    Awaitable, Child, Deadline, NoPayload, Probe, Probed, SignalOf, Startable, Wait,
};
pub(crate) use waiting::{Awaited, Check, Convert, NewChild};
pub use workflow::{Declaration, StateOf, Workflow};
