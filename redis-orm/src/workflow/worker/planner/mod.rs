//! Deciding which partitions to send dispatches to, and how many of the worker's free places each may fill.
//!
//! Scopes take turns. Within the worker's own scope, whose runs may be in many partitions, the partition with
//! the first entry goes first, and is read only as far as the first entry of any other. That is its horizon.

#[cfg(test)]
mod tests;

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::call::{Call, Report};
use super::lane::Lane;
use super::partition::{Partition, Standing};
use crate::base::token;
use crate::workflow::store::{LaneKind, LaneName, Position};

/// The most tasks that one dispatch claims.
const LARGEST_CLAIM: usize = 128;

/// Under a backlog, how long after one call a small dispatch is held back, so as to go out larger.
const LINGER: Duration = Duration::from_millis(2);

/// A partition whose call has taken this long no longer holds the others back.
const STALL: Duration = Duration::from_millis(250);

/// For each place but the first, a worker may read this many microseconds past a horizon. It is about what
/// starting a run takes, so runs are displaced by about as many as the worker holds.
const SLACK_PER_PLACE: u64 = 40;

/// After this many dispatches in a row that claimed nothing, the next has no horizon in time. Other workers
/// may be moving every partition on faster than this one learns of it.
const MOST_MISSES: usize = 32;

/// What the worker can take on.
#[derive(Clone, Copy)]
pub(super) struct Capacity {
    pub(super) concurrency: usize,
    /// The places that neither a task nor a dispatch in flight has.
    pub(super) free: usize,
    /// No suspect is running or being claimed.
    pub(super) takes_suspect: bool,
}

#[derive(Default)]
pub(super) struct Planner {
    /// How many turns it has given out.
    turns: usize,
    /// The turn of the worker's own scope.
    own_turn: usize,
    misses: usize,
    /// When a dispatch that is being held back may go.
    pub(super) held_until: Option<Instant>,
}

impl Planner {
    /// A turn that comes after all that have been given.
    pub(super) fn next_turn(&mut self) -> usize {
        self.turns += 1;
        self.turns
    }

    /// Notes how many tasks a dispatch with room has claimed.
    pub(super) fn claimed(&mut self, tasks: usize) {
        self.misses = if tasks == 0 { self.misses + 1 } else { 0 };
    }

    /// The dispatches to send now, each with the index of its partition. They take their reports with them.
    pub(super) fn plan(
        &mut self,
        partitions: &mut [Partition],
        capacity: Capacity,
        now: Instant,
    ) -> Vec<(usize, Call)> {
        let Capacity {
            concurrency,
            mut free,
            mut takes_suspect,
        } = capacity;
        let first = |partition| first_entry(partition, takes_suspect, now);
        let firsts: Vec<_> = partitions.iter().map(first).collect();
        let best_rank = firsts.iter().flatten().map(|first| first.rank()).min();
        // With half the places each, two dispatches can be in flight, so the server and the worker overlap.
        let largest = concurrency.div_ceil(2).min(LARGEST_CLAIM);
        let smallest = if self.lingers(partitions, now) {
            largest - largest / 10
        } else {
            1
        };

        // Results that wait behind a sweep or a renewal keep places for the jobs that they will release.
        let is_at_upkeep =
            |partition: &&Partition| partition.is_at_upkeep && !is_stalled(partition, now);
        free = free.saturating_sub(partitions.iter().filter(is_at_upkeep).map(releases).sum());

        let mut dispatches = Vec::new();
        for index in self.order(partitions, &firsts, now) {
            let mut horizon = self.horizon(partitions, &firsts, index, concurrency);
            if let Some(rank) = best_rank {
                horizon = horizon.min(Position::new(rank, i8::MIN, u64::MAX));
            }
            let is_early = self.is_early(partitions, &firsts, index);
            let partition = &mut partitions[index];
            let is_next = !is_early && firsts[index].is_some_and(|first| first <= horizon);
            let wanted = if is_next {
                largest
            } else {
                releases(partition).min(largest)
            };
            let room = if free < smallest { 0 } else { wanted.min(free) };
            if room == 0 && partition.reports.len() < smallest {
                continue;
            }
            let (reports, mut lanes) = (partition.take_reports(), Vec::new());
            if room > 0 {
                lanes = lanes_to_claim_from(partition, &reports, &mut takes_suspect, now);
                match partition.standing {
                    Standing::Own if is_next => self.own_turn = self.next_turn(),
                    Standing::Turn(_) if is_next => partition.standing = Standing::Served,
                    // Out of its turn, a scope may only go on with the runs that it reports on.
                    standing if is_early || standing == Standing::Served => {
                        let grade = lanes.first().map_or(0, |(grade, _)| *grade);
                        horizon = horizon.min(Position { grade, time: 0 });
                    }
                    _ => {}
                }
            }
            let room = if lanes.is_empty() { 0 } else { room };
            if room > 0 || !reports.is_empty() {
                free -= room;
                dispatches.push((
                    index,
                    Call::Dispatch {
                        token: token::random(),
                        reports,
                        lanes,
                        unserved: partition.unserved_lanes().filter(|_| room > 0),
                        horizon,
                        room,
                    },
                ));
            }
        }
        dispatches
    }

    /// Whether a partition's results have brought it ahead of a scope whose turn comes first.
    fn is_early(
        &self,
        partitions: &[Partition],
        firsts: &[Option<Position>],
        index: usize,
    ) -> bool {
        let place = |index: usize| {
            let turn = match partitions[index].standing {
                Standing::Own => self.own_turn,
                Standing::Turn(turn) => turn,
                Standing::Served => return None,
            };
            Some((firsts[index]?.rank(), turn))
        };
        let is_scopes_first = |other: usize| {
            let is_same_scope = [index, other]
                .iter()
                .all(|&at| partitions[at].standing == Standing::Own);
            !is_same_scope && place(other).is_some_and(|other| Some(other) < place(index))
        };
        releases(&partitions[index]) > 0 && (0..partitions.len()).any(is_scopes_first)
    }

    /// Whether small dispatches should wait behind a call in flight. It notes when to plan again.
    fn lingers(&mut self, partitions: &[Partition], now: Instant) -> bool {
        let calls = || {
            partitions
                .iter()
                .filter_map(|partition| partition.calling_since)
        };
        let has_backlog = partitions
            .iter()
            .any(|partition| partition.has_backlog(now));
        let linger = calls()
            .max()
            .map(|sent| sent + LINGER)
            .filter(|&until| has_backlog && until > now);
        self.held_until = linger.or(calls()
            .map(|sent| sent + STALL)
            .filter(|&stall| stall > now)
            .min());
        linger.is_some()
    }

    /// The free partitions that have tasks or results. Those whose results may release jobs come first, so
    /// that runs under way end sooner. The others go by queue, by turn, and by their first entries.
    fn order(
        &self,
        partitions: &[Partition],
        firsts: &[Option<Position>],
        now: Instant,
    ) -> Vec<usize> {
        let wants_a_call = |&index: &usize| {
            partitions[index].is_free(now)
                && (firsts[index].is_some() || !partitions[index].reports.is_empty())
        };
        let mut order: Vec<_> = (0..partitions.len()).filter(wants_a_call).collect();
        order.sort_by_cached_key(|&index| {
            let (partition, first) = (&partitions[index], firsts[index].unwrap_or(Position::LAST));
            let turn = match partition.standing {
                Standing::Turn(turn) => turn,
                Standing::Own | Standing::Served => self.own_turn,
            };
            (releases(partition) == 0, first.rank(), turn, first)
        });
        order
    }

    /// How far a partition may be read before another of its scope has an earlier entry.
    fn horizon(
        &self,
        partitions: &[Partition],
        firsts: &[Option<Position>],
        index: usize,
        concurrency: usize,
    ) -> Position {
        let is_own = |index: usize| partitions[index].standing == Standing::Own;
        let others = (0..partitions.len()).take_while(|&other| is_own(index) && is_own(other));
        let first = others
            .filter(|&other| other != index)
            .filter_map(|other| firsts[other])
            .min();
        let slack = if self.misses < MOST_MISSES {
            SLACK_PER_PLACE.saturating_mul(concurrency as u64 - 1)
        } else {
            u64::MAX
        };
        first.map_or(Position::LAST, |first| Position {
            time: first.time.saturating_add(slack),
            ..first
        })
    }
}

/// The lanes that the worker may claim from now.
fn open_lanes(
    partition: &Partition,
    takes_suspect: bool,
    now: Instant,
) -> impl Iterator<Item = &Lane> {
    let has_turn = partition.standing != Standing::Served;
    partition
        .due_lanes(now)
        .filter(move |lane| has_turn && (takes_suspect || lane.kind != LaneKind::Suspects))
}

/// The first entry that the worker may claim from a partition, unless that has stopped answering.
pub(super) fn first_entry(
    partition: &Partition,
    takes_suspect: bool,
    now: Instant,
) -> Option<Position> {
    let positions = open_lanes(partition, takes_suspect, now).filter_map(|lane| lane.position);
    positions.min().filter(|_| !is_stalled(partition, now))
}

fn is_stalled(partition: &Partition, now: Instant) -> bool {
    let sent = partition.calling_since;
    sent.is_some_and(|sent| sent + STALL <= now)
}

fn releases(partition: &Partition) -> usize {
    partition.reports.iter().map(Report::releases).sum()
}

/// The lanes that are known to have tasks, and those into which `reports` may release some, sorted by grade.
/// At most one is of suspects.
fn lanes_to_claim_from(
    partition: &Partition,
    reports: &[Report],
    takes_suspect: &mut bool,
    now: Instant,
) -> Vec<(u32, Rc<str>)> {
    let mut open: Vec<_> = open_lanes(partition, *takes_suspect, now).collect();
    open.sort_by_key(|lane| lane.position);
    open.retain(|lane| lane.kind != LaneKind::Suspects || std::mem::take(takes_suspect));
    let named = |lane: &Lane| Some((lane.position?.grade, lane.name.clone()));
    let mut lanes: Vec<_> = open.into_iter().filter_map(named).collect();
    let same_lanes = |a: &Report, b: &Report| {
        Arc::ptr_eq(&a.graph, &b.graph) && a.result.task.lane() == b.result.task.lane()
    };
    for alike in reports
        .chunk_by(same_lanes)
        .filter(|alike| alike.iter().any(|report| report.releases() > 0))
    {
        let priority = LaneName::parse(alike[0].result.task.lane()).map_or(0, |lane| lane.priority);
        lanes.extend(alike[0].graph.ready_lanes(priority));
    }
    lanes.sort();
    lanes.dedup();
    lanes
}
