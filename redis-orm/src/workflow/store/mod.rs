//! How runs are kept in Redis. Every key and every script call of workflows is in here.
//!
//! The catalogue says how many partitions there are and which workflows exist. Each partition has its
//! own hash tag, and holds some runs with their lanes, indexes and graphs. Each script in `scripts` has one
//! Rust file beside it that writes its arguments and reads its reply, and includes what it needs from `lib`.

#[cfg(feature = "metrics")]
mod busy_scopes;
mod channels;
mod constants;
mod graphs;
mod handle;
mod job;
mod keys;
mod lane;
mod letters;
mod limit;
mod link;
mod monitor;
mod open;
mod packed;
mod plan;
mod schedule;
mod scripts;
mod task;
mod trouble;
mod upgrade;
mod verdict;

pub(crate) use channels::Wake;
pub(crate) use constants::{Delivery, PageOf, ScheduleControl};
pub(crate) use handle::{Store, if_found};
pub(crate) use job::{StoredJob, raw};
pub(crate) use lane::{LaneKind, LaneName, ListedLane, Position};
pub(crate) use letters::{deliver, write_letter};
pub(crate) use limit::{Limit, Waiter};
pub(crate) use monitor::RunState;
pub(crate) use packed::damaged;
pub(crate) use schedule::{NewSchedule, StoredSchedule};
pub(crate) use scripts::{
    Begin, ClaimedTask, Control, Dispatch, FoundChild, Inlined, LaneClaims, LimitAction,
    ListFilter, Listed, ProgressChange, Signal, StartCall, StartOptions, Started, Sweep,
    TaskResult, Waited, Waiting, Watch,
};
pub(crate) use task::{HeldTask, TaskReply, lease_name};
pub(crate) use verdict::Verdict;
