//! What a worker knows of one scope in one partition, and what it still has to tell it.

use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Duration;

use tokio::time::Instant;

use super::call::{Call, Report};
use super::lane::Lane;
use crate::Error;
use crate::workflow::store::{LaneKind, Sweep, lease_name};
use crate::workflow::types::limits;

/// How long after a call has failed the next is sent.
const RETRY_PAUSE: Duration = Duration::from_millis(200);

/// How a worker stands towards a scope.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Standing {
    /// It is the worker's own.
    Own,
    /// It is a nested one that may have one dispatch, in the order of this number.
    Turn(usize),
    /// It is a nested one that has had its turn. It is forgotten once the worker has no task of it.
    Served,
}

/// At most one call is in flight to a partition at a time.
pub(super) struct Partition {
    /// Tells it from the worker's others, and sorts as they do.
    pub(super) id: u64,
    pub(super) number: u8,
    pub(super) standing: Standing,
    /// How many of its tasks are running and have yet to be reported.
    pub(super) running: usize,
    /// Its lanes of scopes are not visited before then.
    pub(super) visit_at: Instant,
    /// What the last reply listed, and what has been announced since that call was sent.
    pub(super) lanes: Vec<Lane>,
    /// A reply has listed its lanes since the worker started.
    pub(super) was_listed: bool,
    /// The results that are yet to be sent.
    pub(super) reports: VecDeque<Report>,
    /// When the call in flight was sent.
    pub(super) calling_since: Option<Instant>,
    /// That call is not a dispatch.
    pub(super) is_at_upkeep: bool,
    /// If the last call failed, when to try again.
    pub(super) retry_at: Option<Instant>,
    pub(super) renew_at: Instant,
    pub(super) sweep_at: Instant,
    /// The last call was a sweep, so a dispatch goes before the next.
    pub(super) swept_last: bool,
    /// The lanes that were announced during the call in flight, which its reply may not show.
    announced: Vec<Lane>,
    /// The leases of dispatches whose replies were lost. They may hold tasks that nobody is running.
    abandoned: Vec<String>,
    /// After an outage, other workers get until then to renew their leases.
    pub(super) take_over_from: Instant,
}

impl Partition {
    pub(super) fn new(id: u64, number: u8, now: Instant, take_over_from: Instant) -> Self {
        Self {
            id,
            number,
            standing: Standing::Own,
            running: 0,
            visit_at: now,
            lanes: Vec::new(),
            was_listed: false,
            reports: VecDeque::new(),
            calling_since: None,
            is_at_upkeep: false,
            retry_at: None,
            renew_at: now,
            sweep_at: now,
            swept_last: false,
            announced: Vec::new(),
            abandoned: Vec::new(),
            take_over_from,
        }
    }

    /// Whether a call may be sent to it.
    pub(super) fn is_free(&self, now: Instant) -> bool {
        self.calling_since.is_none() && self.retry_at.is_none_or(|at| at <= now)
    }

    /// Whether the worker has something to tell it before shutting down.
    pub(super) fn has_unsent_news(&self) -> bool {
        !self.reports.is_empty() || !self.abandoned.is_empty()
    }

    /// Whether it has a task of the worker's queues, be that queued, delayed or running anywhere.
    pub(super) fn has_work(&self) -> bool {
        self.lanes.iter().any(|lane| lane.position.is_some())
    }

    /// The lanes that have tasks for this worker at `now`. A partition that is failing has none.
    pub(super) fn due_lanes(&self, now: Instant) -> impl Iterator<Item = &Lane> {
        let healthy = self.retry_at.is_none();
        self.lanes
            .iter()
            .filter(move |lane| healthy && lane.offers(now))
    }

    /// Whether it may have many tasks for this worker at `now`.
    pub(super) fn has_backlog(&self, now: Instant) -> bool {
        self.standing != Standing::Served && self.due_lanes(now).any(|lane| lane.backlog)
    }

    /// If it is a nested scope's, the names of its lanes that the worker does not serve.
    pub(super) fn unserved_lanes(&self) -> Option<Vec<Rc<str>>> {
        let unserved = self.lanes.iter().filter(|lane| lane.position.is_none());
        (self.standing != Standing::Own).then(|| unserved.map(|lane| lane.name.clone()).collect())
    }

    /// The times at which it will need a call, some of which may be past.
    pub(super) fn moments(&self) -> impl Iterator<Item = Instant> {
        let served = self.lanes.iter().filter(|lane| lane.position.is_some());
        let upkeep = [self.renew_at, self.sweep_due(), self.visit_at];
        let scopes = self.lanes.iter().filter_map(|lane| self.visit_due(lane));
        served
            .map(|lane| lane.due)
            .chain(upkeep)
            .chain(scopes)
            .chain(self.retry_at)
    }

    /// Whether it is a nested scope's, with which the worker has nothing more to do.
    pub(super) fn is_done(&self, now: Instant) -> bool {
        let is_quiet = self.running == 0 && self.calling_since.is_none() && !self.has_unsent_news();
        self.standing == Standing::Served
            && is_quiet
            && (self.retry_at.is_some() || self.sweep_due() > now)
    }

    /// When a lane of scopes has one that needs this worker.
    fn visit_due(&self, lane: &Lane) -> Option<Instant> {
        match lane.kind {
            _ if self.standing != Standing::Own => None,
            LaneKind::ScopeTasks if lane.is_of_no_graph() => Some(lane.due),
            LaneKind::ScopeTasks => lane.position.map(|_| lane.due),
            LaneKind::ScopeUpkeep => Some(lane.due.max(self.take_over_from)),
            _ => None,
        }
    }

    /// The lanes of scopes to visit now. Scopes of `waiting_rank` have yet to use their turns, so only
    /// those of a better one are looked for.
    pub(super) fn lanes_to_visit(&self, now: Instant, waiting_rank: usize) -> Vec<Rc<str>> {
        let is_wanted = |lane: &&Lane| {
            let goes_ahead = lane
                .position
                .is_some_and(|position| position.rank() < waiting_rank);
            self.visit_due(lane).is_some_and(|due| due <= now)
                && (goes_ahead || lane.kind == LaneKind::ScopeUpkeep || lane.is_of_no_graph())
        };
        let lanes = self
            .lanes
            .iter()
            .filter(|_| self.is_free(now) && self.visit_at <= now);
        lanes
            .filter(is_wanted)
            .map(|lane| lane.name.clone())
            .collect()
    }

    /// When it next needs a sweep: in any case at `sweep_at`, and sooner if a lease, a run or a wait ends.
    fn sweep_due(&self) -> Instant {
        let lanes = self.lanes.iter().filter_map(|lane| match lane.kind {
            LaneKind::Leases => Some(lane.due.max(self.take_over_from)),
            LaneKind::Expiry
            | LaneKind::Watches
            | LaneKind::Parked
            | LaneKind::Schedules
            | LaneKind::TimeOuts => Some(lane.due),
            _ => None,
        });
        lanes.fold(self.sweep_at, Instant::min)
    }

    /// The sweep to send now, if any. A worker that is `closing` sweeps only to hand tasks back.
    pub(super) fn take_sweep(&mut self, now: Instant, closing: bool) -> Option<Sweep> {
        let is_due = || !self.abandoned.is_empty() || !closing && self.sweep_due() <= now;
        (self.is_free(now) && is_due()).then(|| Sweep {
            take_over: self.take_over_from <= now,
            takes_watches: !closing,
            abandoned: self.abandoned.pop(),
        })
    }

    /// As many of the oldest reports as one call can record.
    pub(super) fn take_reports(&mut self) -> Vec<Report> {
        let count = limits::fitting(self.reports.iter().map(Report::size));
        self.reports.drain(..count).collect()
    }

    /// Notes a lane that a script has announced.
    pub(super) fn announce(&mut self, lane: Lane) {
        if self.calling_since.is_some() {
            self.announced.retain(|known| known.name != lane.name);
            self.announced.push(lane.clone());
        }
        self.add_lane(lane);
    }

    /// Notes that a script has emptied a lane. If it has been filled since, that is announced next.
    pub(super) fn forget(&mut self, name: &str) {
        self.announced.retain(|lane| &*lane.name != name);
        self.lanes.retain(|lane| &*lane.name != name);
    }

    fn add_lane(&mut self, lane: Lane) {
        match self.lanes.iter_mut().find(|known| known.name == lane.name) {
            Some(known) => {
                known.due = known.due.min(lane.due);
                known.position = known.position.min(lane.position).or(lane.position);
            }
            None => self.lanes.push(lane),
        }
    }

    /// The call in flight was answered, perhaps with a list of the lanes.
    pub(super) fn answered(&mut self, listed: Option<Vec<Lane>>, now: Instant, lease: Duration) {
        (self.calling_since, self.is_at_upkeep) = (None, false);
        if self.retry_at.take().is_some() {
            self.take_over_from = now + lease;
        }
        let announced = std::mem::take(&mut self.announced);
        if let Some(lanes) = listed {
            (self.lanes, self.was_listed) = (lanes, true);
            announced.into_iter().for_each(|lane| self.add_lane(lane));
        }
    }

    /// The call in flight failed, so what it carried is put back. Every call is safe to repeat, but a
    /// dispatch may have claimed tasks that this worker never heard of.
    pub(super) fn failed(&mut self, call: Call, error: &Error, now: Instant, lease: Duration) {
        (self.calling_since, self.is_at_upkeep) = (None, false);
        self.retry_at = Some(now + RETRY_PAUSE);
        (self.renew_at, self.sweep_at) = (now, now);
        self.take_over_from = now + RETRY_PAUSE + lease;
        self.announced.clear();
        match call {
            Call::Dispatch {
                token,
                reports,
                lanes,
                ..
            } => {
                for report in reports.into_iter().rev() {
                    self.reports.push_front(report);
                }
                if !matches!(error, Error::Unavailable { .. } | Error::Evictable { .. }) {
                    let leases = lanes.iter().map(|(_, lane)| lease_name(&token, lane));
                    self.abandoned.extend(leases);
                }
            }
            Call::Sweep(sweep) => self.abandoned.extend(sweep.abandoned),
            Call::Renew { .. } | Call::Visit(_) => {}
        }
    }
}
