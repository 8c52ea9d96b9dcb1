//! The tasks that a worker is running, and their time-outs.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use redis::Value;
use tokio::sync::OnceCell;
use tokio::task::JoinHandle;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, debug_span};

use super::attempt::Supplies;
use super::calls::Report;
use super::claim::{Claim, Surroundings};
use super::message::Message;
use super::repertoire::Served;
use super::stopwatch::Stopwatch;
use super::verdict::Verdict;
use crate::Result;
use crate::conn::parse;
use crate::workflow::RunId;
use crate::workflow::declare::Values;
use crate::workflow::record::damaged;

/// The fan-outs whose shared values are kept between items.
const SHARED_FAN_OUTS: usize = 32;

/// How often a deadline is looked at, at most, while its stopwatch is paused.
const SHORTEST_EXTENSION: Duration = Duration::from_millis(10);

/// What the items of one fan-out share.
#[derive(Default)]
struct Shared {
    values: Arc<OnceCell<Values>>,
    /// The number of its latest task.
    used: u64,
}

impl Shared {
    fn is_idle(&self) -> bool {
        Arc::strong_count(&self.values) == 1
    }
}

struct Task {
    claim: Arc<Claim>,
    handle: JoinHandle<()>,
    /// Shared by the tasks of one lease that are yet to be reported. It holds how many the lease claimed.
    unreported: Option<Rc<usize>>,
    /// When to see whether it has timed out.
    deadline: Option<Instant>,
    /// When it is dropped, once it has been signalled.
    grace_ends: Option<Instant>,
}

impl Task {
    /// A task is reported once, though it may run on after a time-out.
    fn report(&mut self, verdict: Verdict) -> Option<Report> {
        let unreported = self.unreported.take()?;
        Some(Report {
            lease_size: *unreported,
            ends_lease: Rc::into_inner(unreported).is_some(),
            claim: self.claim.clone(),
            verdict,
        })
    }

    fn abort(&mut self, verdict: Verdict) -> Option<Report> {
        self.claim.abandon();
        self.handle.abort();
        self.report(verdict)
    }
}

/// Tells the coordinator when a task's future is gone, however it went.
struct Farewell {
    claim: Arc<Claim>,
    verdict: Verdict,
}

impl Drop for Farewell {
    fn drop(&mut self) {
        let verdict = std::mem::replace(&mut self.verdict, Verdict::HAND_BACK);
        let ended = Message::Ended(self.claim.number, verdict);
        let _ = self.claim.worker.coordinator.send(ended);
    }
}

pub(super) struct Running {
    worker: Arc<Surroundings>,
    /// By the numbers of their claims.
    tasks: HashMap<u64, Task>,
    launched: u64,
    deadlines: BTreeSet<(Instant, u64)>,
    /// The signalled tasks, by when they are dropped.
    signalled: BTreeSet<(Instant, u64)>,
    shared: HashMap<(RunId, usize), Shared>,
    /// `launched`, as the last `forget_shared` found it.
    aged: u64,
}

impl Running {
    pub(super) fn new(worker: Surroundings) -> Self {
        Self {
            worker: Arc::new(worker),
            tasks: HashMap::new(),
            launched: 0,
            deadlines: BTreeSet::new(),
            signalled: BTreeSet::new(),
            shared: HashMap::new(),
            aged: 0,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.tasks.len()
    }

    /// How many tasks have a place, which leaves out those that have lent theirs.
    pub(super) fn places_taken(&self) -> usize {
        self.len().saturating_sub(self.worker.lent.count())
    }

    /// The claims that are yet to be reported.
    pub(super) fn claims(&self) -> impl Iterator<Item = &Arc<Claim>> {
        let unreported = self.tasks.values().filter(|task| task.unreported.is_some());
        unreported.map(|task| &task.claim)
    }

    /// Starts the tasks that one lease holds, from the turn script's reply.
    pub(super) fn launch(
        &mut self,
        served: &Arc<Served>,
        lease: &Arc<str>,
        reply: Vec<Value>,
    ) -> Result<()> {
        let mut values = reply.into_iter();
        let tasks: String = parse(values.next().unwrap_or_default())?;
        let unreported = Rc::new(tasks.split_ascii_whitespace().count());
        for task in tasks.split_ascii_whitespace() {
            let (run, position, item) = split(task, served).ok_or_else(damaged)?;
            let attempt = parse(values.next().unwrap_or_default())?;
            let mut field = || match values.next() {
                Some(Value::BulkString(bytes)) => Some(bytes),
                _ => None,
            };
            let job = &served.definition.graph.jobs[position];
            let supplies = match item {
                Some(_) => Supplies::Item(field().unwrap_or_default(), self.shared(run, position)),
                None => Supplies::Job(
                    job.inlines_inputs().then(&mut field).flatten(),
                    job.inlined_outputs().iter().map(|_| field()).collect(),
                ),
            };
            self.launched += 1;
            let claim = Claim {
                worker: self.worker.clone(),
                number: self.launched,
                activity: Mutex::default(),
                run,
                item,
                attempt,
                cancellation: CancellationToken::new(),
                task: task.to_owned(),
                lease: lease.clone(),
                served: served.clone(),
                position,
                stopwatch: Stopwatch::default(),
            };
            self.spawn(Arc::new(claim), supplies, unreported.clone());
        }
        Ok(())
    }

    fn spawn(&mut self, claim: Arc<Claim>, supplies: Supplies, unreported: Rc<usize>) {
        let farewell = Farewell {
            claim: claim.clone(),
            verdict: Verdict::HAND_BACK,
        };
        let span = debug_span!("job", run = %claim.run, job = claim.job().name, item = claim.item, attempt = claim.attempt);
        let attempt = async move {
            let mut farewell = farewell;
            let claim = &farewell.claim;
            let began = || {
                if claim.job().timeout_ms.is_some() {
                    claim.stopwatch.start();
                    let _ = claim.worker.coordinator.send(Message::Began(claim.number));
                }
            };
            farewell.verdict = claim.run(supplies, began).await;
        };
        let task = Task {
            handle: self.worker.runtime.spawn(attempt.instrument(span)),
            claim,
            unreported: Some(unreported),
            deadline: None,
            grace_ends: None,
        };
        self.tasks.insert(task.claim.number, task);
    }

    fn shared(&mut self, run: RunId, position: usize) -> Arc<OnceCell<Values>> {
        if self.shared.len() >= SHARED_FAN_OUTS && !self.shared.contains_key(&(run, position)) {
            let idle = self.shared.iter().filter(|(_, shared)| shared.is_idle());
            if let Some((&oldest, _)) = idle.min_by_key(|(_, shared)| shared.used) {
                self.shared.remove(&oldest);
            }
        }
        let shared = self.shared.entry((run, position)).or_default();
        shared.used = self.launched + 1;
        shared.values.clone()
    }

    /// Drops the values of fan-outs that have had no item running since the last call.
    pub(super) fn forget_shared(&mut self) {
        let aged = std::mem::replace(&mut self.aged, self.launched);
        self.shared
            .retain(|_, shared| shared.used > aged || !shared.is_idle());
    }

    pub(super) fn began(&mut self, number: u64, now: Instant) {
        if let Some(task) = self.tasks.get_mut(&number)
            && let Some(timeout) = task.claim.job().timeout_ms
        {
            let deadline = task.deadline.insert(now + Duration::from_millis(timeout));
            self.deadlines.insert((*deadline, number));
        }
    }

    pub(super) fn ended(&mut self, number: u64, verdict: Verdict) -> Option<Report> {
        let mut task = self.tasks.remove(&number)?;
        if let Some(deadline) = task.deadline {
            self.deadlines.remove(&(deadline, number));
        }
        if let Some(end) = task.grace_ends {
            self.signalled.remove(&(end, number));
        }
        task.report(verdict)
    }

    /// Tells a task's job to stop. It is dropped at `grace_ends`, unless it was given less time before.
    pub(super) fn signal(&mut self, number: u64, grace_ends: Instant) {
        if let Some(task) = self.tasks.get_mut(&number)
            && task.grace_ends.is_none()
        {
            task.claim.cancellation.cancel();
            task.grace_ends = Some(grace_ends);
            self.signalled.insert((grace_ends, number));
        }
    }

    /// Tells every job to stop.
    pub(super) fn signal_all(&self) {
        self.claims().for_each(|claim| claim.cancellation.cancel());
    }

    /// When a task next times out or comes to the end of its grace.
    pub(super) fn next_deadline(&self) -> Option<Instant> {
        let firsts = self
            .deadlines
            .first()
            .into_iter()
            .chain(self.signalled.first());
        firsts.map(|(deadline, _)| *deadline).min()
    }

    /// Drops the signalled tasks whose grace has ended, and hands them back.
    pub(super) fn drop_signalled(&mut self, now: Instant) -> Vec<Report> {
        let mut reports = Vec::new();
        while let Some(task) =
            pop_due(&mut self.signalled, now).and_then(|number| self.tasks.get_mut(&number))
        {
            reports.extend(task.abort(Verdict::HAND_BACK));
        }
        reports
    }

    /// Fails the attempts that are past their time-outs. Each keeps its place until its future is gone.
    pub(super) fn time_out(&mut self, now: Instant) -> Vec<Report> {
        let mut reports = Vec::new();
        while let Some(number) = pop_due(&mut self.deadlines, now)
            && let Some(task) = self.tasks.get_mut(&number)
        {
            let limit = Duration::from_millis(task.claim.job().timeout_ms.unwrap_or_default());
            let left = limit.saturating_sub(task.claim.stopwatch.spent(now));
            if !left.is_zero() {
                let deadline = task.deadline.insert(now + left.max(SHORTEST_EXTENSION));
                self.deadlines.insert((*deadline, number));
                continue;
            }
            let message = format!("timed out after {}", humantime::format_duration(limit));
            reports.extend(task.abort(task.claim.failure(message)));
        }
        reports
    }

    pub(super) fn hand_back(&mut self) -> Vec<Report> {
        let tasks = self.tasks.values_mut();
        tasks
            .filter_map(|task| task.abort(Verdict::HAND_BACK))
            .collect()
    }
}

/// Takes the first task of a schedule, if its time has come.
fn pop_due(schedule: &mut BTreeSet<(Instant, u64)>, now: Instant) -> Option<u64> {
    schedule.first().filter(|(time, _)| *time <= now)?;
    schedule.pop_first().map(|(_, number)| number)
}

/// A task's run, job and item.
fn split(task: &str, served: &Served) -> Option<(RunId, usize, Option<usize>)> {
    let (run, slot) = task.split_at_checked(RunId::LEN)?;
    let (job, item) = match slot.split_once('.') {
        Some((job, item)) => (job, Some(item.parse().ok()?)),
        None => (slot, None),
    };
    let job = job.parse().ok().filter(|&job| job < served.jobs.len())?;
    Some((run.parse().ok()?, job, item))
}
