//! Background work that belongs to no one caller.

mod finish;
mod heartbeat;
mod shared_attempt;

pub(super) use finish::FinishIfDropped;
pub(crate) use heartbeat::Heartbeat;
pub(super) use shared_attempt::SharedAttempt;
