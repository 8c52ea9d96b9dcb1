//! Deciding which partitions to send dispatches to, and how many of the worker's free places each may fill.

#[cfg(test)]
mod tests;

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::call::{Call, Report};
use super::lane::Lane;
use super::partition::Partition;
use crate::base::token;
use crate::workflow::store::LaneKind;

/// The most tasks that one dispatch claims.
const LARGEST_CLAIM: usize = 128;

/// Under a backlog, how long after one call a small dispatch is held back, so as to go out larger.
const LINGER: Duration = Duration::from_millis(2);

/// One call can both record a partition's results and claim from it. So a partition with results goes
/// ahead of the others, up to this many times in a row.
const LONGEST_STREAK: usize = 8;

/// What the worker can take on.
#[derive(Clone, Copy)]
pub(super) struct Capacity {
    pub(super) concurrency: usize,
    /// The places that neither a task nor a dispatch in flight has.
    pub(super) free: usize,
}

/// How a partition has been served, which keeps any from being passed over for long.
#[derive(Clone, Copy, Default)]
struct History {
    /// The number of the last dispatch that claimed from it.
    last_claim: usize,
    /// How many times in a row it has gone ahead because it had results.
    streak: usize,
}

impl History {
    fn goes_ahead(self, partition: &Partition) -> bool {
        !partition.reports.is_empty() && self.streak < LONGEST_STREAK
    }
}

pub(super) struct Planner {
    lease: Duration,
    /// How many dispatches it has planned.
    dispatches: usize,
    /// One for each partition.
    histories: Vec<History>,
    /// Since when a task has waited to run alone.
    suspect_since: Option<Instant>,
    /// When a dispatch that is being held back must go.
    pub(super) linger_until: Option<Instant>,
}

impl Planner {
    pub(super) fn new(lease: Duration, partitions: usize) -> Self {
        Self {
            lease,
            dispatches: 0,
            histories: vec![History::default(); partitions],
            suspect_since: None,
            linger_until: None,
        }
    }

    /// The dispatches to send now, each with the number of its partition. They take their reports with them.
    pub(super) fn plan(
        &mut self,
        partitions: &mut [Partition],
        capacity: Capacity,
        now: Instant,
    ) -> Vec<(usize, Call)> {
        let has_suspect = partitions
            .iter()
            .any(|partition| suspect_lane(partition, now).is_some());
        if has_suspect && let Some(dispatch) = claim_suspect(partitions, capacity, now) {
            self.suspect_since = None;
            return vec![dispatch];
        }
        self.suspect_since = has_suspect.then(|| self.suspect_since.unwrap_or(now));
        let mut free = if self.is_draining(now) {
            0
        } else {
            capacity.free
        };

        // No lane is claimed from while one of a better rank has a backlog in any partition.
        let lanes = partitions
            .iter()
            .flat_map(|partition| ordinary_lanes(partition, now));
        let backlog_rank = lanes
            .filter(|lane| lane.backlog)
            .filter_map(|lane| lane.rank)
            .min();
        let worst_rank = backlog_rank.unwrap_or(usize::MAX);

        // With half the places each, two dispatches can be in flight, so the server and the worker overlap.
        let largest = capacity.concurrency.div_ceil(2).min(LARGEST_CLAIM);
        let newest_call = partitions
            .iter()
            .filter_map(|partition| partition.calling_since)
            .max();
        let linger = newest_call.map(|sent| sent + LINGER);
        self.linger_until = linger.filter(|&until| until > now && backlog_rank.is_some());
        let smallest = self.linger_until.map_or(1, |_| largest - largest / 10);

        let (order, mut dispatches) = (self.order(partitions, now), Vec::new());
        for (served, &(best_rank, number)) in order.iter().enumerate() {
            let partition = &mut partitions[number];
            let room = if backlog_rank.is_some() && (best_rank > worst_rank || free < smallest) {
                0
            } else if ordinary_lanes(partition, now).any(|lane| lane.backlog) {
                free.min(largest)
            } else {
                free.div_ceil(order.len() - served).min(LARGEST_CLAIM)
            };
            if room == 0 && partition.reports.len() < smallest {
                continue;
            }
            self.dispatches += 1;
            let history = &mut self.histories[number];
            let streak = if history.goes_ahead(partition) {
                history.streak + 1
            } else {
                0
            };
            let (reports, mut lanes) = (partition.take_reports(), Vec::new());
            if room > 0 {
                lanes = lanes_to_claim_from(partition, &reports, worst_rank, now, self.dispatches);
                (history.last_claim, history.streak) = (self.dispatches, streak);
            }
            let room = if lanes.is_empty() { 0 } else { room };
            free -= room;
            dispatches.push((number, dispatch(reports, lanes, room)));
        }
        dispatches
    }

    /// The free partitions that have tasks or results, each as the best rank of its lanes and its number.
    /// The best rank comes first, then those with results, then those that have waited longest.
    fn order(&self, partitions: &[Partition], now: Instant) -> Vec<(usize, usize)> {
        let free = partitions
            .iter()
            .enumerate()
            .filter(|(_, partition)| partition.is_free(now));
        let mut order: Vec<_> = free
            .filter_map(|(number, partition)| {
                let best_rank = ordinary_lanes(partition, now)
                    .filter_map(|lane| lane.rank)
                    .min();
                let wants_a_call = best_rank.is_some() || !partition.reports.is_empty();
                wants_a_call.then_some((best_rank.unwrap_or(usize::MAX), number))
            })
            .collect();
        order.sort_unstable_by_key(|&(best_rank, number)| {
            let history = self.histories[number];
            (
                best_rank,
                !history.goes_ahead(&partitions[number]),
                history.last_claim,
                number,
            )
        });
        order
    }

    /// Whether to take nothing new, so that the worker empties for a task that must run alone.
    ///
    /// A running job may be long, or may wait for one that is queued. So the worker drains for one
    /// lease, works for two, drains for four, and so on.
    fn is_draining(&self, now: Instant) -> bool {
        self.suspect_since.is_some_and(|since| {
            let leases = (now - since).as_millis() / self.lease.as_millis();
            (leases + 1).ilog2().is_multiple_of(2)
        })
    }
}

/// The lanes that have tasks which can run beside others.
fn ordinary_lanes(partition: &Partition, now: Instant) -> impl Iterator<Item = &Lane> {
    partition
        .due_lanes(now)
        .filter(|lane| lane.kind != LaneKind::Alone)
}

/// A lane whose tasks are suspected of killing their workers, and so must run alone.
fn suspect_lane(partition: &Partition, now: Instant) -> Option<&Lane> {
    partition
        .due_lanes(now)
        .find(|lane| lane.kind == LaneKind::Alone)
}

/// The lanes that are known to have tasks, and those into which `reports` may release some, best first.
fn lanes_to_claim_from(
    partition: &Partition,
    reports: &[Report],
    worst_rank: usize,
    now: Instant,
    seed: usize,
) -> Vec<Rc<str>> {
    let mut lanes: Vec<_> = ordinary_lanes(partition, now)
        .filter_map(|lane| Some((lane.rank?, lane.name.clone())))
        .collect();
    let mut graphs: Vec<_> = reports.iter().map(|report| &report.graph).collect();
    graphs.dedup_by(|a, b| Arc::ptr_eq(a, b));
    for (name, rank) in graphs.into_iter().flat_map(|graph| graph.ready_lanes()) {
        if !lanes.iter().any(|(_, known)| **known == *name) {
            lanes.push((rank, name.into()));
        }
    }
    lanes.retain(|(rank, _)| *rank <= worst_rank);
    // Lanes of one rank take the lead by chance, so that none starves.
    fastrand::Rng::with_seed(seed as u64).shuffle(&mut lanes);
    lanes.sort_by_key(|(rank, _)| *rank);
    lanes.into_iter().map(|(_, name)| name).collect()
}

fn dispatch(reports: Vec<Report>, lanes: Vec<Rc<str>>, room: usize) -> Call {
    Call::Dispatch {
        token: token::random(),
        reports,
        lanes,
        room,
    }
}

/// A dispatch that claims one task to run alone, once every other task is finished and recorded.
fn claim_suspect(
    partitions: &[Partition],
    capacity: Capacity,
    now: Instant,
) -> Option<(usize, Call)> {
    let quiet =
        |partition: &Partition| partition.reports.is_empty() && partition.calling_since.is_none();
    if capacity.free < capacity.concurrency || !partitions.iter().all(quiet) {
        return None;
    }
    partitions
        .iter()
        .enumerate()
        .find_map(|(number, partition)| {
            let lane = suspect_lane(partition, now)?;
            Some((number, dispatch(Vec::new(), vec![lane.name.clone()], 1)))
        })
}
