//! Completing a run's monitor with what the run is waiting for.

use crate::Result;
use crate::workflow::define::Definition;
use crate::workflow::store::{RunState, Store};
use crate::workflow::types::{
    GraphJob, JobAction, JobMonitor, JobState, Monitor, RunStatus, WorkerInfo,
};

pub(super) async fn monitor(
    store: &Store,
    definition: &Definition,
    state: RunState,
) -> Result<Monitor> {
    let RunState { now, summary, jobs } = state;
    let needs_a_worker = |job: &JobMonitor| {
        job.state == JobState::Running || job.due_at.is_some_and(|due| due <= now)
    };
    let declared = definition.graph.jobs.iter().zip(&jobs);
    let due: Vec<_> = declared
        .filter_map(|(declared, job)| needs_a_worker(job).then_some(declared))
        .collect();
    let awaited = || definition.graph.jobs.iter().zip(&jobs).find_map(awaited);
    let waiting_for = match summary.status {
        RunStatus::Running if due.is_empty() => (awaited())
            .or_else(|| first_parked(&jobs))
            .or_else(|| first_delay(definition, &jobs)),
        RunStatus::Running => {
            let (paused, workers) = tokio::try_join!(store.paused(), store.workers())?;
            let held = due.iter().find(|job| paused.contains(&job.queue));
            let held = held.map(|job| format!("the queue `{}` to be unpaused", job.queue));
            held.or_else(|| missing_worker(workers, definition, &due))
                .or_else(awaited)
        }
        _ => None,
    };
    Ok(Monitor {
        summary,
        waiting_for,
        jobs,
    })
}

/// The signal or the children that a job awaits, if any.
fn awaited((declared, job): (&GraphJob, &JobMonitor)) -> Option<String> {
    let name = &job.name;
    match (&declared.action, job.state) {
        (JobAction::Wait { signal, .. }, JobState::Awaiting) => {
            let until = job.due_at.map(humantime::format_rfc3339_seconds);
            let until = until.map_or_else(String::new, |until| format!(", until {until}"));
            Some(format!("the signal `{name}` of type `{signal}`{until}"))
        }
        (JobAction::Start { .. }, JobState::Awaiting) => {
            Some(format!("the child run {} of `{name}`", job.child?))
        }
        (JobAction::Start { .. }, JobState::Running) => {
            let left = job.total? - job.processed;
            Some(format!(
                "the child runs of `{name}`, of which {left} have yet to end"
            ))
        }
        _ => None,
    }
}

/// A job that waits for its limit.
fn first_parked(jobs: &[JobMonitor]) -> Option<String> {
    let parked = jobs
        .iter()
        .find(|job| job.state == JobState::Pending && job.due_at.is_none())?;
    Some(format!("`{}` to pass its limit", parked.name))
}

/// The first delay or sleep to end.
fn first_delay(definition: &Definition, jobs: &[JobMonitor]) -> Option<String> {
    let delayed = definition.graph.jobs.iter().zip(jobs);
    let delayed = delayed.filter_map(|(declared, job)| Some((job.due_at?, declared)));
    let (due, job) = delayed.min_by_key(|(due, _)| *due)?;
    let (name, due) = (&job.name, humantime::format_rfc3339_seconds(due));
    Some(match job.action {
        JobAction::Sleep => format!("the sleep `{name}` to end at {due}"),
        _ => format!("`{name}` to be due at {due}"),
    })
}

/// The worker that one of the `due` jobs needs, if none of the live `workers` serves it.
fn missing_worker(
    mut workers: Vec<WorkerInfo>,
    definition: &Definition,
    due: &[&GraphJob],
) -> Option<String> {
    let name = &definition.graph.name;
    workers.retain(|worker| worker.workflows.contains(name));
    let refusal = |worker: &WorkerInfo| worker.refusals.get(&definition.fingerprint).cloned();
    due.iter().find_map(|job| {
        let mut serving = workers
            .iter()
            .filter(|worker| worker.queues.contains(&job.queue));
        if serving.any(|worker| refusal(worker).is_none()) {
            return None;
        }
        Some(match workers.iter().find_map(refusal) {
            Some(reason) => format!("a worker that can finish it: {reason}"),
            None => format!("a worker for {name} on the queue `{}`", job.queue),
        })
    })
}
