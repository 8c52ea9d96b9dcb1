//! What a worker knows of each partition, and which of them its free places go to.

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::calls::{Call, Report};
use super::lane::{Lane, LaneKind};
use crate::base::token;
use crate::workflow::limits;

/// The most tasks that one turn claims.
const LARGEST_CLAIM: usize = 128;

/// Under a backlog, how long a small turn waits for one in flight, so as to go out larger.
const LINGER: Duration = Duration::from_millis(2);

/// One call can record a partition's results and claim from it, so it is preferred this many times
/// in a row before the others have their turn.
const LONGEST_STREAK: usize = 8;

/// One call is in flight to a partition at a time.
pub(super) struct Partition {
    /// What the last reply listed, and what has been announced since that call was sent.
    pub(super) lanes: Vec<Lane>,
    pub(super) reports: VecDeque<Report>,
    /// Leases of turns whose replies were lost.
    pub(super) abandoned: Vec<String>,
    /// When the call in flight was sent.
    pub(super) calling_since: Option<Instant>,
    /// Lanes that were announced while it was in flight, which its reply may not show.
    pub(super) announced: Vec<Lane>,
    /// After a failed call, when to try again.
    pub(super) retry_at: Option<Instant>,
    /// After an outage, live workers get until then to renew their leases.
    pub(super) take_over_from: Instant,
    pub(super) renew_at: Instant,
    pub(super) sweep_at: Instant,
    /// The last call was a sweep, so a turn goes before the next.
    pub(super) swept_last: bool,
    /// Its lanes have been seen since the worker started.
    pub(super) surveyed: bool,
    /// The number of the last turn that claimed from it.
    claimed: usize,
    /// How often it has been preferred since its own turn came.
    streak: usize,
}

impl Partition {
    pub(super) fn new(now: Instant, take_over_from: Instant) -> Self {
        Self {
            lanes: Vec::new(),
            reports: VecDeque::new(),
            abandoned: Vec::new(),
            calling_since: None,
            announced: Vec::new(),
            retry_at: None,
            take_over_from,
            renew_at: now,
            sweep_at: now,
            swept_last: false,
            surveyed: false,
            claimed: 0,
            streak: 0,
        }
    }

    pub(super) fn is_free(&self, now: Instant) -> bool {
        self.calling_since.is_none() && self.retry_at.is_none_or(|at| at <= now)
    }

    pub(super) fn note(&mut self, lane: Lane) {
        match self.lanes.iter_mut().find(|known| known.name == lane.name) {
            Some(known) => known.due = known.due.min(lane.due),
            None => self.lanes.push(lane),
        }
    }

    /// The lanes that have tasks for this worker. Those of a partition that is failing do not count.
    fn due(&self, now: Instant) -> impl Iterator<Item = &Lane> {
        let healthy = self.retry_at.is_none();
        self.lanes
            .iter()
            .filter(move |lane| healthy && lane.offers(now))
    }

    /// Those whose tasks can run beside others.
    fn offers(&self, now: Instant) -> impl Iterator<Item = &Lane> {
        self.due(now).filter(|lane| lane.kind != LaneKind::Alone)
    }

    /// One whose tasks must run alone.
    fn suspects(&self, now: Instant) -> Option<&Lane> {
        self.due(now).find(|lane| lane.kind == LaneKind::Alone)
    }

    /// The lanes to claim from, best first: those that are known to have tasks, and those into which
    /// `reports` may release some.
    fn wanted(&self, reports: &[Report], worst: usize, now: Instant, turn: usize) -> Vec<Rc<str>> {
        let mut lanes: Vec<_> = self
            .offers(now)
            .filter_map(|lane| Some((lane.rank?, lane.name.clone())))
            .collect();
        let mut graphs: Vec<_> = reports.iter().map(|report| &report.claim.served).collect();
        graphs.dedup_by(|a, b| Arc::ptr_eq(a, b));
        for (name, rank) in graphs.into_iter().flat_map(|served| served.ready_lanes()) {
            if !lanes.iter().any(|(_, known)| **known == *name) {
                lanes.push((rank, name.into()));
            }
        }
        lanes.retain(|(rank, _)| *rank <= worst);
        // Lanes of one rank take the lead by chance, so that none starves.
        fastrand::Rng::with_seed(turn as u64).shuffle(&mut lanes);
        lanes.sort_by_key(|(rank, _)| *rank);
        lanes.into_iter().map(|(_, name)| name).collect()
    }

    fn is_preferred(&self) -> bool {
        !self.reports.is_empty() && self.streak < LONGEST_STREAK
    }

    fn take_reports(&mut self) -> Vec<Report> {
        let count = limits::fitting(self.reports.iter().map(Report::size));
        self.reports.drain(..count).collect()
    }
}

/// What the worker can take on.
#[derive(Clone, Copy)]
pub(super) struct Capacity {
    pub(super) concurrency: usize,
    /// The places that no task or turn in flight has.
    pub(super) free: usize,
}

pub(super) struct Planner {
    lease: Duration,
    turns: usize,
    /// Since when a task has waited to run alone.
    suspect_since: Option<Instant>,
    /// When a turn that is being held back must go.
    pub(super) linger_until: Option<Instant>,
}

impl Planner {
    pub(super) fn new(lease: Duration) -> Self {
        Self {
            lease,
            turns: 0,
            suspect_since: None,
            linger_until: None,
        }
    }

    /// Whether to take nothing new, so that the worker empties for a task that must run alone.
    ///
    /// A running job may be long, or may wait for one that is queued. So the worker drains for one
    /// lease, works for two, drains for four, and so on.
    fn drains(&self, now: Instant) -> bool {
        self.suspect_since.is_some_and(|since| {
            let leases = (now - since).as_millis() / self.lease.as_millis();
            (leases + 1).ilog2().is_multiple_of(2)
        })
    }

    /// The turns to take now, each with its partition.
    pub(super) fn turns(
        &mut self,
        partitions: &mut [Partition],
        capacity: Capacity,
        now: Instant,
    ) -> Vec<(usize, Call)> {
        let suspect = partitions
            .iter()
            .any(|partition| partition.suspects(now).is_some());
        // No lane is claimed from while one of a better rank has a backlog anywhere.
        let backlog = partitions
            .iter()
            .flat_map(|partition| partition.offers(now))
            .filter(|lane| lane.backlog)
            .filter_map(|lane| lane.rank)
            .min();
        if suspect && let Some(turn) = alone(partitions, capacity, now) {
            self.suspect_since = None;
            return vec![turn];
        }
        self.suspect_since = suspect.then(|| self.suspect_since.unwrap_or(now));
        let mut free = if self.drains(now) { 0 } else { capacity.free };
        let largest = capacity.concurrency.div_ceil(2).min(LARGEST_CLAIM);
        let newest_call = partitions
            .iter()
            .filter_map(|partition| partition.calling_since)
            .max();
        let linger = newest_call.map(|sent| sent + LINGER);
        let linger = linger.filter(|&until| until > now && backlog.is_some());
        let smallest = if linger.is_some() {
            largest - largest / 10
        } else {
            1
        };
        self.linger_until = linger;

        let mut order: Vec<_> = (partitions.iter().enumerate())
            .filter(|(_, partition)| partition.is_free(now))
            .filter_map(|(number, partition)| {
                let best = partition.offers(now).filter_map(|lane| lane.rank).min();
                let wants = best.is_some() || !partition.reports.is_empty();
                let place = (!partition.is_preferred(), partition.claimed);
                wants.then_some((best.unwrap_or(usize::MAX), place, number))
            })
            .collect();
        order.sort_unstable();

        let mut turns = Vec::new();
        for (place, &(best, _, number)) in order.iter().enumerate() {
            let partition = &mut partitions[number];
            let mut room = match backlog {
                Some(rank) if best > rank || free < smallest => 0,
                _ if partition.offers(now).any(|lane| lane.backlog) => free.min(largest),
                _ => free.div_ceil(order.len() - place).min(LARGEST_CLAIM),
            };
            if room == 0 && partition.reports.len() < smallest {
                continue;
            }
            self.turns += 1;
            let streak = if partition.is_preferred() {
                partition.streak + 1
            } else {
                0
            };
            let reports = partition.take_reports();
            let mut lanes = Vec::new();
            if room > 0 {
                lanes = partition.wanted(&reports, backlog.unwrap_or(usize::MAX), now, self.turns);
                (partition.claimed, partition.streak) = (self.turns, streak);
            }
            if lanes.is_empty() {
                room = 0;
            }
            free -= room;
            turns.push((number, turn(reports, lanes, room)));
        }
        turns
    }
}

fn turn(reports: Vec<Report>, lanes: Vec<Rc<str>>, room: usize) -> Call {
    Call::Turn {
        token: token::random(),
        reports,
        lanes,
        room,
    }
}

/// A turn that claims one task to run alone, once every other is finished and recorded.
fn alone(partitions: &[Partition], capacity: Capacity, now: Instant) -> Option<(usize, Call)> {
    let quiet =
        |partition: &Partition| partition.reports.is_empty() && partition.calling_since.is_none();
    if capacity.free < capacity.concurrency || !partitions.iter().all(quiet) {
        return None;
    }
    partitions
        .iter()
        .enumerate()
        .find_map(|(number, partition)| {
            let lane = partition.suspects(now)?;
            Some((number, turn(Vec::new(), vec![lane.name.clone()], 1)))
        })
}
