//! The worker's event loop.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{Fuse, FusedFuture, LocalBoxFuture};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::runtime::Handle;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::time::Instant;
use tracing::{Instrument, debug_span};

use super::Settings;
use super::calls::{Answer, Call, Caller, Report};
use super::claim::Surroundings;
use super::lane::LaneKind;
use super::message::Message;
use super::places::LentPlaces;
use super::planner::{Capacity, Partition, Planner};
use super::presence::Presence;
use super::repertoire::{Program, Repertoire};
use super::running::Running;
use crate::conn::Event;
use crate::workflow::store::Store;
use crate::{Error, Result};

/// How often an idle worker looks at a partition unprompted, to learn of other workers' leases.
const POLL: Duration = Duration::from_secs(5);

/// How often `run_until_idle` looks at a partition in which other workers hold its jobs.
const IDLE_POLL: Duration = Duration::from_millis(50);

const RETRY_PAUSE: Duration = Duration::from_millis(200);

type Reply = (usize, Call, Result<Answer>);

pub(super) struct Coordinator {
    caller: Rc<Caller>,
    partitions: Vec<Partition>,
    planner: Planner,
    running: Running,
    calls: FuturesUnordered<LocalBoxFuture<'static, Reply>>,
    /// The places that turns in flight may fill.
    reserved: usize,
    /// A task that must run alone is being claimed or run.
    alone: bool,
    /// When the grace period ends.
    closing: Option<Instant>,
    /// Every partition has been swept, or is due to be, since the worker last had anything to do.
    idle_checked: bool,
    last_error: Option<Error>,
}

impl Coordinator {
    pub(super) fn new(
        store: Store,
        programs: Vec<Arc<Program>>,
        settings: Settings,
        jobs: Handle,
        outbox: UnboundedSender<Message>,
    ) -> Self {
        let (now, planner) = (Instant::now(), Planner::new(settings.lease));
        // It may be starting as an outage ends, while other workers' renewals still wait to time out.
        let take_over_from = now + settings.lease.min(store.db().settings().timeout);
        let lent = LentPlaces::new(settings.concurrency);
        let caller = Caller {
            store: store.independent(),
            repertoire: Repertoire::new(programs, settings.clone()),
            settings,
        };
        Self {
            caller: Rc::new(caller),
            partitions: store
                .partitions()
                .map(|_| Partition::new(now, take_over_from))
                .collect(),
            planner,
            running: Running::new(Surroundings {
                store,
                runtime: jobs,
                coordinator: outbox,
                lent,
            }),
            calls: FuturesUnordered::new(),
            reserved: 0,
            alone: false,
            closing: None,
            idle_checked: true,
            last_error: None,
        }
    }

    pub(super) async fn run(mut self, mut inbox: UnboundedReceiver<Message>) -> Result<()> {
        let (caller, presence) = (self.caller.clone(), Presence::new(self.caller.clone()));
        let mut listener = caller
            .store
            .redis()
            .listen(&caller.store.wake_channel())
            .await;
        let mut announcing = Box::pin(Fuse::terminated());
        let (mut announce_at, mut announced_graphs) = (Instant::now(), 0);
        let mut timer = Box::pin(tokio::time::sleep(Duration::ZERO));
        let mut messages = Vec::new();
        let ended = loop {
            let now = Instant::now();
            self.enforce_deadlines(now);
            if let Some(ended) = self.ended(now) {
                break ended;
            }
            self.plan(now);
            let graphs = caller.repertoire.size();
            if announcing.is_terminated() && (announce_at <= now || announced_graphs != graphs) {
                (announce_at, announced_graphs) = (now + presence.interval(), graphs);
                announcing.set(presence.clone().announce(self.running.len()).fuse());
                self.running.forget_shared();
            }
            let wake_at = self.next_moment(now, announce_at);
            if timer.is_elapsed() || wake_at < timer.deadline() {
                timer.as_mut().reset(wake_at);
            }
            tokio::select! {
                Some(reply) = self.calls.next() => {
                    if let Err(error) = self.apply(reply) {
                        break Err(error);
                    }
                }
                _ = inbox.recv_many(&mut messages, 1024) => {}
                event = listener.next() => self.hear(event),
                _ = &mut announcing => {}
                () = &mut timer => {}
            }
            // Jobs that were launched together often end together: give them a moment to share a turn.
            if self.calls.is_empty() && (1..self.running.len()).contains(&messages.len()) {
                std::thread::yield_now();
            }
            messages.extend(std::iter::from_fn(|| inbox.try_recv().ok()));
            messages.drain(..).for_each(|message| self.receive(message));
        };
        self.running.hand_back();
        if ended.is_ok() {
            let _ = presence.leave().await;
        }
        ended
    }

    fn receive(&mut self, message: Message) {
        match message {
            Message::Began(number) => self.running.began(number, Instant::now()),
            Message::Ended(number, verdict) => {
                let report = self.running.ended(number, verdict);
                self.queue(report);
            }
            Message::PlaceLent => {}
            Message::ShutDown(grace) => {
                self.running.signal_all();
                let end = Instant::now() + grace;
                self.closing = Some(self.closing.map_or(end, |earlier| earlier.min(end)));
            }
        }
    }

    fn queue(&mut self, reports: impl IntoIterator<Item = Report>) {
        for report in reports {
            let partition = usize::from(report.claim.run.partition());
            self.partitions[partition].reports.push_back(report);
        }
    }

    /// A message is a partition, and then `check`, or a wait and a lane.
    fn hear(&mut self, event: Event) {
        let now = Instant::now();
        let Event::Message(message) = event else {
            for partition in &mut self.partitions {
                (partition.renew_at, partition.sweep_at) = (now, now);
            }
            return;
        };
        let message = String::from_utf8_lossy(&message);
        let mut words = message.splitn(3, ' ');
        let number = words.next().and_then(|number| number.parse::<usize>().ok());
        let Some(partition) = number.and_then(|number| self.partitions.get_mut(number)) else {
            return;
        };
        let repertoire = &self.caller.repertoire;
        match (words.next().map(str::parse), words.next()) {
            (Some(Ok(wait)), Some(name)) if repertoire.knows(name) => {
                if let Some(lane) = repertoire.lane(name, wait, now, false) {
                    if partition.calling_since.is_some() {
                        partition.announced.retain(|known| known.name != lane.name);
                        partition.announced.push(lane.clone());
                    }
                    partition.note(lane);
                }
            }
            (_, Some(_)) => partition.sweep_at = now,
            (_, None) => partition.renew_at = now,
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

    /// How the worker ends, if it is time to.
    fn ended(&mut self, now: Instant) -> Option<Result<()>> {
        if self.closing.is_none() && !self.caller.settings.until_idle {
            return None;
        }
        let recorded =
            |partition: &Partition| partition.reports.is_empty() && partition.abandoned.is_empty();
        let settled = self.calls.is_empty()
            && self.running.claims().next().is_none()
            && self.partitions.iter().all(recorded);
        match self.closing {
            Some(_) if settled => Some(Ok(())),
            Some(end) if end + self.patience() <= now => {
                Some(self.last_error.take().map_or(Ok(()), Err))
            }
            None if settled => self.is_idle(now).then_some(Ok(())),
            _ => None,
        }
    }

    /// How long after the grace period the last results may take to be recorded.
    fn patience(&self) -> Duration {
        self.caller
            .store
            .db()
            .settings()
            .timeout
            .min(super::LONGEST_WAIT)
    }

    fn is_idle(&mut self, now: Instant) -> bool {
        let mut lanes = self
            .partitions
            .iter()
            .flat_map(|partition| &partition.lanes);
        if lanes.any(|lane| lane.rank.is_some()) {
            self.idle_checked = false;
            for partition in &mut self.partitions {
                if partition.lanes.iter().any(|lane| lane.rank.is_some()) {
                    partition.sweep_at = partition.sweep_at.min(now + IDLE_POLL);
                }
            }
            return false;
        }
        if !std::mem::replace(&mut self.idle_checked, true) {
            self.partitions
                .iter_mut()
                .for_each(|partition| partition.sweep_at = now);
        }
        self.partitions
            .iter()
            .all(|partition| partition.sweep_at > now)
    }

    /// When a partition next needs a sweep.
    fn sweep_due(partition: &Partition) -> Instant {
        let lanes = partition.lanes.iter().filter_map(|lane| match lane.kind {
            LaneKind::Leases => Some(lane.due.max(partition.take_over_from)),
            LaneKind::Expiry => Some(lane.due),
            _ => None,
        });
        lanes.fold(partition.sweep_at, Instant::min)
    }

    /// The first moment after `now` at which there is something to do, or else `latest`.
    fn next_moment(&self, now: Instant, latest: Instant) -> Instant {
        let partitions = self.partitions.iter().flat_map(|partition| {
            let lanes = partition.lanes.iter().filter(|lane| lane.rank.is_some());
            let upkeep = [partition.renew_at, Self::sweep_due(partition)];
            lanes
                .map(|lane| lane.due)
                .chain(upkeep)
                .chain(partition.retry_at)
        });
        let closing = self
            .closing
            .into_iter()
            .flat_map(|end| [end, end + self.patience()]);
        let moments = (partitions.chain(closing).chain([latest]))
            .chain(self.running.next_deadline())
            .chain(self.planner.linger_until);
        moments
            .filter(|&moment| moment > now)
            .min()
            .unwrap_or(now + POLL)
    }

    /// Sends every call that is due: renewals first, then sweeps and turns by turns.
    fn plan(&mut self, now: Instant) {
        for number in 0..self.partitions.len() {
            self.renew(number, now);
            if !self.partitions[number].swept_last {
                self.sweep(number, now);
            }
        }
        let concurrency = self.caller.settings.concurrency;
        let taken = self.running.places_taken() + self.reserved;
        self.alone &= taken > 0;
        // Priorities are kept from the first claim, which waits until all partitions have answered.
        let surveyed = |partition: &Partition| partition.surveyed || partition.retry_at.is_some();
        let open = self.closing.is_none() && !self.alone && self.partitions.iter().all(surveyed);
        let free = if open {
            concurrency.saturating_sub(taken)
        } else {
            0
        };
        for (number, turn) in
            self.planner
                .turns(&mut self.partitions, Capacity { concurrency, free }, now)
        {
            if let Call::Turn { room, lanes, .. } = &turn {
                self.reserved += room;
                self.alone |= lanes.iter().any(|lane| lane.starts_with('a'));
            }
            self.send(number, turn, now);
        }
        for number in 0..self.partitions.len() {
            self.sweep(number, now);
        }
    }

    fn renew(&mut self, number: usize, now: Instant) {
        let partition = &mut self.partitions[number];
        if partition.renew_at > now || !partition.is_free(now) {
            return;
        }
        partition.renew_at = now + self.caller.settings.lease / 3;
        let unrecorded = partition.reports.iter().map(|report| &report.claim);
        let here = self
            .running
            .claims()
            .filter(|claim| usize::from(claim.run.partition()) == number);
        let claims: Vec<_> = here.chain(unrecorded).cloned().collect();
        if !claims.is_empty() {
            self.send(number, Call::Renew(claims), now);
        }
    }

    fn sweep(&mut self, number: usize, now: Instant) {
        let partition = &self.partitions[number];
        let due = || self.closing.is_none() && Self::sweep_due(partition) <= now;
        if !partition.is_free(now) || partition.abandoned.is_empty() && !due() {
            return;
        }
        let partition = &mut self.partitions[number];
        partition.sweep_at = now + POLL.min(self.caller.settings.lease);
        let sweep = Call::Sweep {
            take_over: partition.take_over_from <= now,
            abandoned: partition.abandoned.pop(),
        };
        self.send(number, sweep, now);
    }

    fn send(&mut self, number: usize, call: Call, now: Instant) {
        let (partition, caller) = (&mut self.partitions[number], self.caller.clone());
        partition.calling_since = Some(now);
        partition.swept_last = matches!(call, Call::Sweep { .. });
        self.calls.push(Box::pin(async move {
            let answer = caller
                .make(number as u8, &call)
                .instrument(debug_span!("worker.call", partition = number))
                .await;
            (number, call, answer)
        }));
    }

    /// Gives an error only if the worker cannot go on.
    fn apply(&mut self, (number, call, answer): Reply) -> Result<()> {
        let (now, repertoire) = (Instant::now(), &self.caller.repertoire);
        let partition = &mut self.partitions[number];
        partition.calling_since = None;
        let announced = std::mem::take(&mut partition.announced);
        if let Call::Turn { room, .. } = &call {
            self.reserved -= room;
            self.idle_checked = false;
        }
        let answer = match answer {
            Ok(answer) => answer,
            Err(error @ (Error::Format { .. } | Error::Mismatch { .. })) => return Err(error),
            Err(error) => {
                self.recover(number, call, error, now);
                return Ok(());
            }
        };
        if partition.retry_at.take().is_some() {
            partition.take_over_from = now + self.caller.settings.lease;
        }
        if answer.unfinished {
            partition.sweep_at = now;
        }
        if let Some(lanes) = answer.lanes {
            let lanes = lanes
                .iter()
                .filter_map(|(name, wait)| repertoire.lane(name, *wait, now, *wait == 0));
            (partition.lanes, partition.surveyed) = (lanes.collect(), true);
            announced.into_iter().for_each(|lane| partition.note(lane));
        }
        for number in answer.unwanted {
            self.running
                .signal(number, now + self.caller.settings.grace);
        }
        if let Call::Turn { token, lanes, .. } = call {
            for (lane, claims) in lanes.iter().zip(answer.claims) {
                if let Some(served) = repertoire.served(lane) {
                    let lease = [&token, &**lane].concat().into();
                    self.running.launch(&served, &lease, claims)?;
                }
            }
            if self.closing.is_some() {
                self.running.signal_all();
            }
        }
        Ok(())
    }

    /// Puts back what a failed call carried. Every call is safe to repeat, but a turn may have
    /// claimed tasks that this worker never heard of.
    fn recover(&mut self, number: usize, call: Call, error: Error, now: Instant) {
        let partition = &mut self.partitions[number];
        if partition.retry_at.replace(now + RETRY_PAUSE).is_none() {
            tracing::warn!(%error, partition = number, "worker's call failed; retrying");
        }
        (partition.renew_at, partition.sweep_at) = (now, now);
        partition.take_over_from = now + RETRY_PAUSE + self.caller.settings.lease;
        match call {
            Call::Turn {
                token,
                reports,
                lanes,
                ..
            } => {
                reports
                    .into_iter()
                    .rev()
                    .for_each(|report| partition.reports.push_front(report));
                if !matches!(error, Error::Unavailable { .. } | Error::Evictable { .. }) {
                    partition
                        .abandoned
                        .extend(lanes.iter().map(|lane| [&token, &**lane].concat()));
                }
            }
            Call::Sweep { abandoned, .. } => partition.abandoned.extend(abandoned),
            Call::Renew(_) => {}
        }
        self.last_error = Some(error);
    }
}
