//! The worker.
//!
//! Jobs run as Tokio tasks on the caller's runtime. Everything else (claiming, recording results, renewing
//! leases, time-outs) is done by the coordinator, on a thread and connections of its own, so that a job
//! that blocks its thread holds none of it up.
//!
//! The `coordinator` keeps what it knows of each `partition`, and asks the `planner` which `call`s to make.
//! It gives the tasks that they claim to `running`, where each becomes a `claim` and makes one `attempt`.

mod around;
mod attempt;
mod builder;
mod call;
mod claim;
mod coordinator;
mod declared;
mod heartbeat;
mod lane;
mod limiting;
mod matching;
mod message;
#[cfg(feature = "metrics")]
mod metering;
mod partition;
mod peers;
mod permit;
mod places;
mod planner;
mod queues;
mod registry;
mod running;
mod schedules;
mod settings;
#[cfg(feature = "opentelemetry")]
mod spans;
mod stopwatch;
mod tally;
mod values;
mod waiting;

pub use around::{JobInfo, NextJob, Performed};
pub use builder::Worker;
