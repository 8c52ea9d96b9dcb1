//! The calls that start, follow, list and operate runs.

mod bulk;
mod children;
mod clear;
mod create;
mod json_inputs;
mod list;
mod monitor;
mod overview;
mod places;
mod posting;
mod run;
mod schedule;
mod schedules;
mod scoped_runs;
mod signal;
mod start;
mod starting;
mod throughput;
mod tools;
mod trouble;
mod usage;

pub(crate) use clear::clear;
pub use list::Runs;
pub(crate) use posting::Posting;
pub use run::{Run, Untyped};
pub use schedule::Schedule;
pub use schedules::Schedules;
pub use scoped_runs::ScopedRuns;
pub use starting::Start;
pub use tools::Workflows;
