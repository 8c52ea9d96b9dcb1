//! When the event loop ends: after a shutdown, or once the worker is idle.

use std::time::Duration;

use tokio::time::Instant;

use super::Coordinator;
use crate::Result;
use crate::workflow::worker::partition::Partition;
use crate::workflow::worker::settings::FOR_EVER;

/// How often `run_until_idle` looks at a partition in which other workers hold its jobs.
const IDLE_POLL: Duration = Duration::from_millis(50);

impl Coordinator {
    /// How the worker ends, if it is time to.
    pub(super) fn ended(&mut self, now: Instant) -> Option<Result<()>> {
        if self.closing.is_none() && !self.caller.settings.until_idle {
            return None;
        }
        let all_recorded = self.calls.is_empty()
            && self.errands.is_empty()
            && self.running.claims().next().is_none()
            && !self.partitions.iter().any(Partition::has_unsent_news);
        match self.closing {
            Some(_) if all_recorded => Some(Ok(())),
            Some(end) if end + self.patience() <= now => {
                Some(self.last_error.take().map_or(Ok(()), Err))
            }
            None if all_recorded => self.is_idle(now).then_some(Ok(())),
            _ => None,
        }
    }

    /// How long after the grace period the last results may take to be recorded.
    pub(super) fn patience(&self) -> Duration {
        self.caller.store.db().settings().timeout.min(FOR_EVER)
    }

    /// Whether no partition has work for this worker, by a sweep of each since it last had any.
    fn is_idle(&mut self, now: Instant) -> bool {
        if self.partitions.iter().any(Partition::has_work) {
            self.idle_checked = false;
            for partition in self
                .partitions
                .iter_mut()
                .filter(|partition| partition.has_work())
            {
                partition.sweep_at = partition.sweep_at.min(now + IDLE_POLL);
            }
            return false;
        }
        if !std::mem::replace(&mut self.idle_checked, true) {
            for partition in &mut self.partitions {
                partition.sweep_at = now;
            }
        }
        self.partitions
            .iter()
            .all(|partition| partition.sweep_at > now)
    }
}
