//! What jobs and the `Worker` tell the coordinator.

use std::time::Duration;

use crate::workflow::store::{Limit, Verdict, Waiter};

pub(super) enum Message {
    /// The claim with this number, whose job has a time-out, has begun.
    Began(u64),
    /// The future of the claim with this number is gone.
    Ended(u64, Verdict),
    /// A limit has said that the turn of these waiters has come.
    Called(Limit, Vec<Waiter>),
    /// A job has begun to wait for a run, so another may be claimed.
    PlaceLent,
    /// The worker is to shut down, with this grace period.
    ShutDown(Duration),
}
