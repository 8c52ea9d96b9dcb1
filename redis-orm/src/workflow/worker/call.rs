//! The calls that a worker makes to a partition.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::lane::Lane;
use super::peers::Peers;
use super::registry::{Registry, ServedGraph};
use super::settings::Settings;
use super::tally::Tally;
use crate::Result;
use crate::workflow::store::{
    Dispatch, HeldTask, LaneClaims, ListedLane, Position, Store, Sweep, TaskResult, Verdict, Watch,
};

/// The result of an attempt, waiting to be recorded.
pub(super) struct Report {
    /// The number of the attempt's claim.
    pub(super) claim: u64,
    /// The id of the partition that it goes to.
    pub(super) partition: u64,
    pub(super) graph: Arc<ServedGraph>,
    pub(super) result: TaskResult,
}

impl Report {
    /// The most jobs that recording it can make ready at once.
    pub(super) fn releases(&self) -> usize {
        let definition = &self.graph.definition;
        match self.result.verdict {
            Verdict::FannedOut(items) => items,
            Verdict::Retry(..) | Verdict::Later(..) | Verdict::Parked(..) => 0,
            _ => definition.next[self.result.task.position].len() + definition.handlers,
        }
    }

    /// A measure of the work of recording it, in jobs that it may touch, and its size in bytes.
    pub(super) fn size(&self) -> (usize, usize) {
        let definition = &self.graph.definition;
        let released = definition.next[self.result.task.position].len() + definition.handlers;
        match &self.result.verdict {
            Verdict::Succeeded(output) => (2 + released, output.len()),
            _ => (4 + released, 0),
        }
    }
}

impl AsRef<TaskResult> for Report {
    fn as_ref(&self) -> &TaskResult {
        &self.result
    }
}

pub(super) enum Call {
    /// Records some results, and claims up to `room` tasks from `lanes`, as far as `horizon`.
    Dispatch {
        token: String,
        reports: Vec<Report>,
        lanes: Vec<(u32, Rc<str>)>,
        /// In a nested scope, its lanes that the worker does not serve.
        unserved: Option<Vec<Rc<str>>>,
        horizon: Position,
        room: usize,
    },
    /// Asks these lanes of scopes whose turn it is.
    Visit(Vec<Rc<str>>),
    Sweep(Sweep),
    /// Renews the leases of these tasks, and asks which are no longer wanted.
    Renew {
        /// The number of each task's claim.
        claims: Vec<u64>,
        tasks: Vec<HeldTask>,
    },
}

/// What a call came to. Each kind of call fills in its own parts.
#[derive(Default)]
pub(super) struct Answer {
    /// What was claimed from each lane that was asked for.
    pub(super) claims: Vec<LaneClaims>,
    /// The partition's lanes that are not empty.
    pub(super) lanes: Option<Vec<ListedLane>>,
    /// The numbers of the renewed claims that are no longer wanted.
    pub(super) unwanted: Vec<u64>,
    pub(super) needs_another_sweep: bool,
    pub(super) watches: Vec<Watch>,
    /// If a suspect was claimed, the longest that its last attempt can have lived.
    pub(super) suspect_lived: Option<Duration>,
    /// The path and the lanes of each scope whose turn it is.
    pub(super) scopes: Vec<(String, Vec<ListedLane>)>,
}

/// What calls in flight share with the coordinator.
pub(super) struct Caller {
    /// Over the coordinator's own connections.
    pub(super) store: Store,
    pub(super) settings: Settings,
    pub(super) registry: Registry,
    /// As of the last heartbeat.
    pub(super) peers: Cell<Peers>,
    pub(super) tally: Tally,
}

impl Caller {
    /// What the lanes that a reply listed at `now` mean to this worker.
    pub(super) fn lanes(&self, listed: &[ListedLane], now: Instant) -> Vec<Lane> {
        let lane = |lane: &ListedLane| match lane.wait_ms {
            0 => self.registry.lane(lane, now, true),
            _ => self.awaited_lane(lane, now),
        };
        listed.iter().filter_map(lane).collect()
    }

    /// The same for a lane that every idle worker comes for at once, unless they take turns.
    pub(super) fn awaited_lane(&self, lane: &ListedLane, now: Instant) -> Option<Lane> {
        let deference = self.peers.get().deference(lane.time);
        self.registry.lane(lane, now + deference, false)
    }

    pub(super) async fn make(&self, store: &Store, partition: u8, call: &Call) -> Result<Answer> {
        let lease = self.settings.lease;
        let mut answer = Answer::default();
        match call {
            Call::Dispatch {
                token,
                reports,
                lanes,
                unserved,
                horizon,
                room,
            } => {
                let dispatch = Dispatch {
                    results: reports,
                    lanes,
                    unserved: unserved.as_deref(),
                    horizon: *horizon,
                    room: *room,
                    token,
                    lease,
                    skip_delays: self.settings.skip_delays,
                };
                let dispatched = store.dispatch(partition, dispatch).await?;
                (answer.claims, answer.lanes) = (dispatched.claims, Some(dispatched.lanes));
                answer.suspect_lived = dispatched.suspect_lived;
            }
            Call::Visit(lanes) => {
                let visited = store
                    .visit(partition, lanes, self.settings.skip_delays)
                    .await?;
                (answer.lanes, answer.scopes) = (Some(visited.lanes), visited.scopes);
            }
            Call::Sweep(sweep) => {
                let swept = store.sweep(partition, sweep).await?;
                (answer.needs_another_sweep, answer.lanes) =
                    (swept.has_more_to_do, Some(swept.lanes));
                answer.watches = swept.watches;
                // Firing changes the lanes, which the next sweep lists.
                answer.needs_another_sweep |= !swept.schedules.is_empty();
                self.fire_schedules(store, partition, &swept.schedules)
                    .await;
            }
            Call::Renew { claims, tasks } => {
                let wanted = store.renew(partition, tasks, lease).await?;
                let unwanted = claims.iter().zip(wanted).filter(|(_, wanted)| !wanted);
                answer.unwanted.extend(unwanted.map(|(claim, _)| claim));
            }
        }
        if let Some(lanes) = &answer.lanes {
            self.registry.learn(store, partition, lanes).await;
        }
        Ok(answer)
    }
}
