//! The tasks that a worker is running, with their time-outs and grace periods.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio::time::Instant;
use tracing::{Instrument, debug_span};

use super::call::Report;
use super::claim::{Claim, Source, WorkerShared};
use super::message::Message;
use super::permit::Permit;
use super::registry::ServedGraph;
use crate::workflow::store::{ClaimedTask, Inlined, TaskResult, Verdict};

/// The least by which a deadline is put back when its stopwatch has been paused.
const SHORTEST_EXTENSION: Duration = Duration::from_millis(10);

struct Task {
    claim: Arc<Claim>,
    handle: JoinHandle<()>,
    /// How many tasks its lease claimed. Each gives this up when it is reported, so the last can tell that it is.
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
        let result = TaskResult {
            task: self.claim.task.clone(),
            verdict,
            lease_size: *unreported,
            ends_lease: Rc::into_inner(unreported).is_some(),
        };
        Some(Report {
            claim: self.claim.number,
            partition: self.claim.source.partition,
            graph: self.claim.graph.clone(),
            result,
        })
    }

    fn abort(&mut self, verdict: Verdict) -> Option<Report> {
        self.claim.abandon();
        self.handle.abort();
        self.report(verdict)
    }
}

/// Tells the coordinator when a task's future is gone, however it went.
struct EndNotice {
    claim: Arc<Claim>,
    verdict: Verdict,
}

impl Drop for EndNotice {
    fn drop(&mut self) {
        let verdict = std::mem::replace(&mut self.verdict, Verdict::HAND_BACK);
        let ended = Message::Ended(self.claim.number, verdict);
        let _ = self.claim.worker.coordinator.send(ended);
    }
}

pub(super) struct Running {
    worker: Arc<WorkerShared>,
    /// By the numbers of their claims.
    tasks: HashMap<u64, Task>,
    /// How many tasks have been started, which numbers their claims.
    launched: u64,
    /// The tasks that have time-outs, by when each may have timed out.
    deadlines: BTreeSet<(Instant, u64)>,
    /// The signalled tasks, by when they are dropped.
    signalled: BTreeSet<(Instant, u64)>,
    /// The number of the last suspect's claim, and when it has outlived its last attempt.
    suspect: Option<(u64, Instant)>,
}

impl Running {
    pub(super) fn new(worker: WorkerShared) -> Self {
        Self {
            worker: Arc::new(worker),
            tasks: HashMap::new(),
            launched: 0,
            deadlines: BTreeSet::new(),
            signalled: BTreeSet::new(),
            suspect: None,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.tasks.len()
    }

    /// Frees the inputs and outputs that the worker has kept, unless it has a task.
    pub(super) fn forget_values_if_idle(&self) {
        if self.tasks.is_empty() {
            self.worker.values.inputs.clear();
            self.worker.values.outputs.clear();
        }
    }

    /// Notes that a call of the coordinator's has failed.
    pub(super) fn note_outage(&self, now: Instant) {
        *self.worker.last_outage.lock() = Some(now.into_std());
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

    /// The permit that the claim with this number has asked for, if any.
    pub(super) fn permit(&self, number: u64) -> Option<Arc<Permit>> {
        self.tasks.get(&number)?.claim.permit.lock().clone()
    }

    /// Starts the tasks that one lease holds.
    pub(super) fn launch(
        &mut self,
        source: &Source,
        graph: &Arc<ServedGraph>,
        tasks: Vec<ClaimedTask>,
    ) {
        let unreported = Rc::new(tasks.len());
        for ClaimedTask {
            task,
            attempt,
            inlined,
        } in tasks
        {
            self.launched += 1;
            let claim = Claim::new(
                self.worker.clone(),
                source.clone(),
                self.launched,
                graph.clone(),
                task,
                attempt,
            );
            self.spawn(Arc::new(claim), inlined, unreported.clone());
        }
    }

    fn spawn(&mut self, claim: Arc<Claim>, inlined: Inlined, unreported: Rc<usize>) {
        let notice = EndNotice {
            claim: claim.clone(),
            verdict: Verdict::HAND_BACK,
        };
        let span = debug_span!("job", run = %claim.task.run, job = claim.job().name, item = claim.task.item, attempt = claim.attempt);
        let attempt = async move {
            let mut notice = notice;
            let claim = &notice.claim;
            let began = || {
                if claim.job().timeout_ms.is_some() {
                    claim.stopwatch.start();
                    let _ = claim.worker.coordinator.send(Message::Began(claim.number));
                }
            };
            notice.verdict = claim.attempt(inlined, began).await;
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

    /// Notes that the task launched last is a suspect, which makes way for another at `cleared_at`.
    pub(super) fn suspect_last(&mut self, cleared_at: Instant) {
        self.suspect = Some((self.launched, cleared_at));
    }

    /// While a suspect is running, when it makes way for another.
    pub(super) fn suspect_until(&self) -> Option<Instant> {
        let (number, cleared_at) = self.suspect?;
        self.tasks.contains_key(&number).then_some(cleared_at)
    }

    /// Starts the time-out of the claim with this number.
    pub(super) fn began(&mut self, number: u64, now: Instant) {
        if let Some(task) = self.tasks.get_mut(&number)
            && let Some(timeout) = task.claim.job().timeout_ms
        {
            let deadline = task.deadline.insert(now + Duration::from_millis(timeout));
            self.deadlines.insert((*deadline, number));
        }
    }

    /// Frees a claim's place. Gives its report, unless it was reported when it was dropped.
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

    /// Drops every task, and hands them back.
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
