//! What a worker was told, and the pauses that follow from it.

use std::time::Duration;

use super::around::Hooks;
use crate::{Error, Result};

const SHORTEST_LEASE: Duration = Duration::from_millis(100);
const LONGEST_LEASE: Duration = Duration::from_secs(24 * 3600);

/// A wait that no process outlives, and that can still be added to an `Instant`.
pub(super) const FOR_EVER: Duration = Duration::from_millis(crate::base::millis::LONGEST);

/// How often a worker looks for runs that transactions have left in their outboxes.
pub(super) const OUTBOX_INTERVAL: Duration = Duration::from_secs(3);

/// How long to wait before trying Redis again.
pub(super) const OUTAGE_PAUSE: Duration = Duration::from_millis(250);

#[derive(Debug, Clone)]
pub(super) struct Settings {
    /// The queues to serve, each ahead of the next. `None` is every queue, with no priority.
    pub(super) queues: Option<Vec<String>>,
    pub(super) concurrency: usize,
    pub(super) lease: Duration,
    pub(super) grace: Duration,
    pub(super) skip_delays: bool,
    pub(super) with_scopes: bool,
    /// The worker ends once it has nothing to do.
    pub(super) until_idle: bool,
    pub(super) hooks: Hooks,
    /// How often the depths of queues are measured.
    #[cfg(feature = "metrics")]
    pub(super) measuring_interval: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            queues: None,
            concurrency: 10,
            lease: Duration::from_secs(30),
            grace: Duration::from_secs(25),
            skip_delays: false,
            with_scopes: false,
            until_idle: false,
            hooks: Hooks::built_in(),
            #[cfg(feature = "metrics")]
            measuring_interval: Duration::from_secs(15),
        }
    }
}

impl Settings {
    pub(super) fn check(&self) -> Result<()> {
        let reason = if self.queues.as_ref().is_some_and(Vec::is_empty) {
            "the worker has no queue; name one, or leave `queues` out to serve them all"
        } else if self.concurrency == 0 {
            "a worker's concurrency must be at least 1"
        } else if !(SHORTEST_LEASE..=LONGEST_LEASE).contains(&self.lease) {
            "a worker's lease must be between 100 ms and a day"
        } else {
            return Ok(());
        };
        Err(Error::config(reason))
    }

    /// A queue's priority, lowest first, if the worker serves it.
    pub(super) fn rank(&self, queue: &str) -> Option<usize> {
        match &self.queues {
            Some(queues) => queues.iter().position(|listed| listed == queue),
            None => Some(0),
        }
    }

    /// A lease outlasts two renewals that fail.
    pub(super) fn renewal_interval(&self) -> Duration {
        self.lease / 3
    }

    /// How often an idle worker looks at a partition unprompted, to learn of other workers' leases.
    pub(super) fn sweep_interval(&self) -> Duration {
        self.lease.min(Duration::from_secs(5))
    }

    pub(super) fn heartbeat_interval(&self) -> Duration {
        self.lease.min(Duration::from_secs(3))
    }
}
