//! Sending the coordinator's calls.

use std::rc::Rc;

use tokio::time::Instant;
use tracing::{Instrument, debug_span};

use super::Coordinator;
use crate::workflow::store::LaneKind;
use crate::workflow::worker::call::Call;
use crate::workflow::worker::partition::Partition;
use crate::workflow::worker::planner::Capacity;

pub(super) fn has_suspects(lanes: &[(u32, Rc<str>)]) -> bool {
    lanes
        .iter()
        .any(|(_, lane)| lane.starts_with(LaneKind::Suspects.code()))
}

impl Coordinator {
    /// Sends every call that is due. Renewals go first, and sweeps alternate with dispatches.
    pub(super) fn plan(&mut self, now: Instant) {
        for at in 0..self.partitions.len() {
            self.renew(at, now);
            if !self.partitions[at].swept_last {
                self.sweep(at, now);
            }
        }
        let concurrency = self.caller.settings.concurrency;
        let taken = self.running.places_taken() + self.reserved;
        // The first claim waits until every partition has answered, so that it keeps to the queues' order.
        let has_answered =
            |partition: &Partition| partition.was_listed || partition.retry_at.is_some();
        let may_claim = self.closing.is_none() && self.partitions.iter().all(has_answered);
        let free = if may_claim {
            concurrency.saturating_sub(taken)
        } else {
            0
        };
        let takes_suspect = !self.claiming_suspect
            && self
                .running
                .suspect_until()
                .is_none_or(|until| until <= now);
        let capacity = Capacity {
            concurrency,
            free,
            takes_suspect,
        };
        for (at, dispatch) in self.planner.plan(&mut self.partitions, capacity, now) {
            if let Call::Dispatch { room, lanes, .. } = &dispatch {
                self.reserved += room;
                self.claiming_suspect |= has_suspects(lanes);
            }
            self.send(at, dispatch, now);
        }
        for at in 0..self.partitions.len() {
            self.sweep(at, now);
        }
        if self.caller.settings.with_scopes {
            self.visit_scopes(takes_suspect, now);
        }
    }

    /// Renews the leases of a partition's running tasks, and of those whose results are not yet recorded.
    fn renew(&mut self, at: usize, now: Instant) {
        let partition = &mut self.partitions[at];
        if partition.renew_at > now || !partition.is_free(now) {
            return;
        }
        partition.renew_at = now + self.caller.settings.renewal_interval();
        let running = self
            .running
            .claims()
            .filter(|claim| claim.source.partition == partition.id)
            .map(|claim| (claim.number, &claim.task));
        let unrecorded = partition
            .reports
            .iter()
            .map(|report| (report.claim, &report.result.task));
        let (claims, tasks): (Vec<_>, _) = running
            .chain(unrecorded)
            .map(|(claim, task)| (claim, task.clone()))
            .unzip();
        if !claims.is_empty() {
            self.send(at, Call::Renew { claims, tasks }, now);
        }
    }

    fn sweep(&mut self, at: usize, now: Instant) {
        let partition = &mut self.partitions[at];
        if let Some(sweep) = partition.take_sweep(now, self.closing.is_some()) {
            partition.sweep_at = now + self.caller.settings.sweep_interval();
            self.send(at, Call::Sweep(sweep), now);
        }
    }

    /// Sends a call to the partition at this index.
    pub(super) fn send(&mut self, at: usize, call: Call, now: Instant) {
        let (partition, caller) = (&mut self.partitions[at], self.caller.clone());
        partition.calling_since = Some(now);
        partition.is_at_upkeep = !matches!(call, Call::Dispatch { .. });
        partition.swept_last = matches!(call, Call::Sweep(_));
        let (id, number) = (partition.id, partition.number);
        let store = self.stores[&id].calls.clone();
        self.calls.push(Box::pin(async move {
            let span = debug_span!("worker.call", partition = number);
            let answer = caller.make(&store, number, &call).instrument(span).await;
            (id, call, answer)
        }));
    }
}
