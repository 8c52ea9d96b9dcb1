//! The worker's event loop.

mod calls;
mod ending;
mod errands;
mod replies;
mod scopes;

use std::cell::Cell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{Fuse, FusedFuture, LocalBoxFuture};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::time::Instant;

use super::call::{Answer, Call, Caller, Report};
use super::claim::{Source, WorkerShared};
use super::heartbeat::Heartbeat;
use super::message::Message;
use super::partition::{Partition, Standing};
use super::places::LentPlaces;
use super::planner::Planner;
use super::registry::{Registered, Registry};
use super::running::Running;
use super::settings::Settings;
use super::values::FetchedValues;
use crate::conn::Event;
use crate::workflow::store::{Store, Wake};
use crate::{Error, Result};

/// The id of a partition, a call to it, and what came of the call.
type Reply = (u64, Call, Result<Answer>);

/// One scope, for the coordinator's calls and for its jobs'.
struct Stores {
    calls: Store,
    source: Source,
}

pub(super) struct Coordinator {
    caller: Rc<Caller>,
    /// The worker's scope, over the connections of the caller's `Db`.
    jobs_store: Store,
    /// Those of the worker's own scope, and then those of the nested scopes that it is serving. They are sorted by id.
    partitions: Vec<Partition>,
    /// The scope of each partition, by the partition's id.
    stores: HashMap<u64, Stores>,
    /// The id of the partition of each nested scope that is being served, by the scope's path.
    nested: HashMap<String, u64>,
    /// The id that the next nested scope's partition gets.
    next_id: u64,
    planner: Planner,
    running: Running,
    calls: FuturesUnordered<LocalBoxFuture<'static, Reply>>,
    /// The calls to limits that are in flight. Each gives the number of a claim that has lost its permit, if any has.
    errands: FuturesUnordered<LocalBoxFuture<'static, Result<Option<u64>>>>,
    /// The places that dispatches in flight may fill.
    reserved: usize,
    /// A dispatch in flight may claim a suspect.
    claiming_suspect: bool,
    /// Once the worker is shutting down, when its grace period ends.
    closing: Option<Instant>,
    /// Every partition has been swept, or is due to be, since the worker last had anything to do.
    idle_checked: bool,
    last_error: Option<Error>,
}

impl Coordinator {
    pub(super) fn new(
        store: Store,
        workflows: Vec<Arc<Registered>>,
        settings: Settings,
        jobs: Handle,
        messages: UnboundedSender<Message>,
    ) -> Self {
        let now = Instant::now();
        let numbers = if settings.with_scopes {
            store.all_partitions()
        } else {
            store.partitions()
        };
        // It may be starting as an outage ends, while other workers' renewals still wait to time out.
        let take_over_from = now + settings.lease.min(store.db().settings().timeout);
        let (lent, lease) = (LentPlaces::new(settings.concurrency), settings.lease);
        let skip_delays = settings.skip_delays;
        let hooks = settings.hooks.clone();
        let caller = Caller {
            store: store.independent(),
            registry: Registry::new(workflows, settings.clone()),
            settings,
            peers: Cell::default(),
            tally: Default::default(),
        };
        let stores = numbers.clone().map(|number| {
            let source = Source {
                store: store.clone(),
                partition: number.into(),
            };
            (
                source.partition,
                Stores {
                    calls: caller.store.clone(),
                    source,
                },
            )
        });
        Self {
            stores: stores.collect(),
            caller: Rc::new(caller),
            jobs_store: store,
            partitions: numbers
                .map(|number| Partition::new(number.into(), number, now, take_over_from))
                .collect(),
            nested: HashMap::new(),
            next_id: u64::from(u8::MAX) + 1,
            planner: Planner::default(),
            running: Running::new(WorkerShared {
                runtime: jobs,
                coordinator: messages,
                lent,
                lease,
                skip_delays,
                values: FetchedValues::default(),
                hooks,
                last_outage: Mutex::default(),
            }),
            calls: FuturesUnordered::new(),
            errands: FuturesUnordered::new(),
            reserved: 0,
            claiming_suspect: false,
            closing: None,
            idle_checked: true,
            last_error: None,
        }
    }

    pub(super) async fn run(mut self, mut inbox: UnboundedReceiver<Message>) -> Result<()> {
        let (caller, heartbeat) = (self.caller.clone(), Heartbeat::new(self.caller.clone()));
        let mut listener = caller.store.listen_for_work().await;
        let mut beating = Box::pin(Fuse::terminated());
        let (mut beat_at, mut announced_graphs) = (Instant::now(), 0);
        let mut timer = Box::pin(tokio::time::sleep(Duration::ZERO));
        let mut messages = Vec::new();
        let ended = loop {
            let now = Instant::now();
            self.enforce_deadlines(now);
            if let Some(ended) = self.ended(now) {
                break ended;
            }
            self.plan(now);
            let graphs = caller.registry.size();
            if beating.is_terminated() && (beat_at <= now || announced_graphs != graphs) {
                (beat_at, announced_graphs) = (now + caller.settings.heartbeat_interval(), graphs);
                beating.set(heartbeat.clone().send(self.running.len()).fuse());
                self.running.forget_values_if_idle();
            }
            let wake_at = self.next_moment(now, beat_at);
            if timer.is_elapsed() || wake_at < timer.deadline() {
                timer.as_mut().reset(wake_at);
            }
            tokio::select! {
                Some(reply) = self.calls.next() => {
                    if let Err(error) = self.apply(reply) {
                        break Err(error);
                    }
                }
                Some(ended) = self.errands.next() => self.end_errand(ended),
                _ = inbox.recv_many(&mut messages, 1024) => {}
                event = listener.next() => self.hear(event),
                _ = &mut beating => {}
                () = &mut timer => {}
            }
            // Jobs that were launched together often end together: give them a moment to share a dispatch.
            if self.calls.is_empty() && (1..self.running.len()).contains(&messages.len()) {
                std::thread::yield_now();
            }
            messages.extend(std::iter::from_fn(|| inbox.try_recv().ok()));
            messages.drain(..).for_each(|message| self.receive(message));
        };
        self.running.hand_back();
        if ended.is_ok() {
            let _ = heartbeat.leave().await;
        }
        ended
    }

    fn receive(&mut self, message: Message) {
        match message {
            Message::Began(number) => self.running.began(number, Instant::now()),
            Message::Ended(number, verdict) => {
                self.release_permit(number);
                let report = self.running.ended(number, verdict);
                self.queue(report);
            }
            Message::Called(limit, waiters) => self.call_waiters(limit, waiters),
            Message::PlaceLent => {}
            Message::ShutDown(grace) => {
                self.running.signal_all();
                let end = Instant::now() + grace;
                self.closing = Some(self.closing.map_or(end, |earlier| earlier.min(end)));
            }
        }
    }

    /// Gives each report to its partition, to be sent with the next dispatch.
    fn queue(&mut self, reports: impl IntoIterator<Item = Report>) {
        for report in reports {
            self.caller
                .tally
                .count(&report, || self.stores[&report.partition].calls.clone());
            #[cfg(feature = "metrics")]
            super::metering::count(&report);
            let partition = self.partition(report.partition);
            partition.running -= 1;
            partition.reports.push_back(report);
        }
    }

    /// A partition that has a task or a call under way, and so has not been forgotten.
    fn partition(&mut self, id: u64) -> &mut Partition {
        let index = self
            .partitions
            .binary_search_by_key(&id, |partition| partition.id);
        &mut self.partitions[index.expect("a partition in use is kept")]
    }

    fn hear(&mut self, event: Event) {
        let now = Instant::now();
        let Event::Message(message) = event else {
            // Messages may have been missed, so every partition is looked at.
            for partition in &mut self.partitions {
                (partition.renew_at, partition.sweep_at) = (now, now);
            }
            return;
        };
        let registry = &self.caller.registry;
        let Some((number, wake)) = Wake::read(&message) else {
            return;
        };
        for partition in self
            .partitions
            .iter_mut()
            .filter(|partition| partition.number == number)
        {
            match &wake {
                Wake::Check => partition.renew_at = now,
                _ if partition.standing != Standing::Own => {}
                Wake::Lane(lane) if registry.knows(&lane.name) => {
                    if let Some(lane) = self.caller.awaited_lane(lane, now) {
                        partition.announce(lane);
                    }
                }
                Wake::Empty(lane) => partition.forget(lane),
                // A sweep lists the lanes, and a graph that is new to the worker is read then.
                Wake::Lane(_) | Wake::Look => partition.sweep_at = now,
            }
        }
    }

    fn enforce_deadlines(&mut self, now: Instant) {
        let mut reports = self.running.time_out(now);
        reports.extend(self.running.drop_signalled(now));
        if self.closing.is_some_and(|end| end <= now) {
            reports.extend(self.running.hand_back());
        }
        self.queue(reports);
    }

    /// The first moment after `now` at which there is something to do, such as the heartbeat at `beat_at`.
    fn next_moment(&self, now: Instant, beat_at: Instant) -> Instant {
        let closing = self
            .closing
            .into_iter()
            .flat_map(|end| [end, end + self.patience()]);
        let moments = (self.partitions.iter().flat_map(Partition::moments))
            .chain(closing)
            .chain([beat_at])
            .chain(self.running.next_deadline())
            .chain(self.running.suspect_until())
            .chain(self.planner.held_until);
        let next = moments.filter(|&moment| moment > now).min();
        next.unwrap_or(now + self.caller.settings.sweep_interval())
    }
}
