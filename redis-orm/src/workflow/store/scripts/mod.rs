//! One Rust file for each script, which gives [`Store`](super::Store) the method that calls it.

mod clear;
mod control;
mod depths;
mod dispatch;
mod heartbeat;
mod items;
mod limit;
mod list;
mod pause;
mod progress;
mod register;
mod renew;
mod resume;
mod snapshot;
mod start;
mod store_items;
mod sweep;
mod unpark;
mod visit;
mod watch;
mod workers;

pub(crate) use control::Control;
pub(crate) use dispatch::{ClaimedTask, Dispatch, Inlined, LaneClaims, TaskResult};
pub(super) use items::ItemRow;
pub(crate) use limit::LimitAction;
pub(crate) use list::{ListFilter, Listed};
pub(crate) use progress::ProgressChange;
pub(super) use snapshot::Snapshot;
pub(crate) use start::{Begin, Start, StartOptions, Started};
pub(crate) use sweep::Sweep;
pub(crate) use unpark::Watch;
