//! Reading a run into its summary and the monitors of its jobs.

use std::sync::Arc;
use std::time::SystemTime;

use super::handle::Store;
use super::link;
use super::packed::{self, Field, Header, Record, TaskState, damaged};
use super::scripts::Snapshot;
use crate::Result;
use crate::conn::Request;
use crate::workflow::define::Definition;
use crate::workflow::types::{JobMonitor, JobPhase, JobState, RunId, RunStatus, RunSummary};

/// The fields that [`summary`] reads: the links and the parent.
const SUMMARY: [&str; 2] = ["l", "p"];

/// A run and its jobs, at one instant.
pub(crate) struct RunState {
    /// That instant, by the server's clock.
    pub(crate) now: SystemTime,
    pub(crate) summary: RunSummary,
    /// In the order of the run's graph.
    pub(crate) jobs: Vec<JobMonitor>,
}

impl Store {
    pub(crate) async fn status(&self, id: RunId) -> Result<RunStatus> {
        Ok(self.snapshot(id, &[]).await?.header.status)
    }

    /// The graph that a run started with.
    pub(crate) async fn definition_of(&self, id: RunId) -> Result<Arc<Definition>> {
        let header = self.snapshot(id, &[]).await?.header;
        self.definition(self.partition_of_run(id), &header.fingerprint)
            .await
    }

    /// A run's inputs, as a JSON object.
    pub(crate) async fn input(&self, id: RunId) -> Result<Vec<u8>> {
        let mut snapshot = self.snapshot(id, &["i".to_owned()]).await?;
        Ok(snapshot.fields.pop().flatten().unwrap_or_default())
    }

    pub(crate) async fn summary(&self, id: RunId) -> Result<RunSummary> {
        let Snapshot { header, fields, .. } =
            self.snapshot(id, &SUMMARY.map(str::to_owned)).await?;
        let definition = self
            .definition(self.partition_of_run(id), &header.fingerprint)
            .await?;
        Ok(summary(
            id,
            &definition,
            &header,
            fields.first_chunk().ok_or_else(damaged)?,
        ))
    }

    /// The ids of up to `most` of a run's children, oldest first, from past the one `after`.
    pub(crate) async fn children(
        &self,
        id: RunId,
        after: Option<RunId>,
        most: usize,
    ) -> Result<Vec<RunId>> {
        let key = format!("{}:run:{id}:children", self.stem(self.partition_of_run(id)));
        let from = after.map_or("-".to_owned(), |after| format!("({after}"));
        let read = redis::Cmd::zrangebylex_limit(key, from, "+", 0, most as isize);
        let ids: Vec<String> = self.redis().send(Request::read(read)).await?;
        ids.iter().map(|id| id.parse()).collect()
    }

    pub(crate) async fn run_state(&self, id: RunId, definition: &Definition) -> Result<RunState> {
        run_state(
            id,
            definition,
            self.snapshot(id, &fields(definition)).await?,
        )
    }

    /// The run's state if it has ended. Otherwise its end will be published.
    pub(crate) async fn state_if_ended(
        &self,
        id: RunId,
        definition: &Definition,
    ) -> Result<Option<RunState>> {
        let snapshot = self.watch(id, &fields(definition)).await?;
        snapshot
            .map(|snapshot| run_state(id, definition, snapshot))
            .transpose()
    }
}

/// The fields that [`run_state`] reads: the summary's, and for each job its record, errors, steps, child and fan-out.
fn fields(definition: &Definition) -> Vec<String> {
    let mut fields = Vec::from(SUMMARY.map(str::to_owned));
    for position in 0..definition.graph.jobs.len() {
        fields.extend(["", "e", "p", "k", "f"].map(|kind| format!("{kind}{position}")));
    }
    fields
}

fn run_state(id: RunId, definition: &Definition, snapshot: Snapshot) -> Result<RunState> {
    let (of_run, rest) = snapshot.fields.split_first_chunk().ok_or_else(damaged)?;
    let summary = summary(id, definition, &snapshot.header, of_run);
    let mut jobs = Vec::new();
    for (job, [record, errors, steps, child, fan_out]) in
        definition.graph.jobs.iter().zip(rest.as_chunks().0)
    {
        let absent = match (job.phase, summary.status) {
            (JobPhase::OnFailure, RunStatus::Finished) => JobState::Skipped,
            _ => JobState::Waiting,
        };
        let mut monitor = job_monitor(&job.name, absent, [record, errors, steps, child])?;
        if let Some(fan_out) = fan_out {
            monitor.progress = packed::fan_out(fan_out)?;
            // The items that are left wait for a `resume`.
            if summary.status == RunStatus::Stopped && monitor.state == JobState::Running {
                monitor.state = JobState::Pending;
            }
        }
        jobs.push(monitor);
    }
    Ok(RunState {
        now: snapshot.now,
        summary,
        jobs,
    })
}

fn summary(
    id: RunId,
    definition: &Definition,
    header: &Header,
    [link, parent]: &[Field; 2],
) -> RunSummary {
    let links = link::read_all(link.as_deref().unwrap_or_default());
    RunSummary {
        id,
        workflow: definition.graph.name.clone(),
        status: header.status,
        link: links.first().cloned(),
        links,
        parent: packed::run_id(parent),
        priority: header.priority,
        created_at: id.created_at(),
        started_at: header.started_at,
        ended_at: header.ended_at,
        expires_at: header.expires_at,
    }
}

/// The monitor of a job or an item. `absent` is its state if it has no record.
pub(super) fn job_monitor(
    name: &str,
    absent: JobState,
    [record, errors, steps, child]: [&Field; 4],
) -> Result<JobMonitor> {
    let record = record.as_deref().map(Record::read).transpose()?;
    let state = record.as_ref().map_or(absent, |record| match record.state {
        TaskState::Queued | TaskState::Delayed | TaskState::Parked => JobState::Pending,
        TaskState::Running | TaskState::FannedOut => JobState::Running,
        TaskState::Awaiting => JobState::Awaiting,
        TaskState::TimedOut => JobState::TimedOut,
        TaskState::Succeeded => JobState::Succeeded,
        TaskState::Failed => JobState::Failed,
        TaskState::Skipped => JobState::Skipped,
    });
    let time = record.as_ref().and_then(|record| record.time);
    Ok(JobMonitor {
        name: name.to_owned(),
        state,
        attempts: record.as_ref().map_or(0, |record| record.attempts),
        due_at: time.filter(|_| matches!(state, JobState::Pending | JobState::Awaiting)),
        started_at: record.and_then(|record| record.started_at),
        ended_at: time.filter(|_| state.has_ended()),
        errors: packed::errors(errors.as_deref())?,
        child: packed::run_id(child),
        progress: (steps.as_deref().map(packed::steps).transpose()?).unwrap_or_default(),
    })
}
