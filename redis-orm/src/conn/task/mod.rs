//! Background work that belongs to no one caller.

mod heartbeat;
mod shared_attempt;

pub(crate) use heartbeat::Heartbeat;
pub(super) use shared_attempt::SharedAttempt;
