//! What a run has done so far.

use std::fmt;
use std::ops::Deref;
use std::str::FromStr;
use std::time::SystemTime;

use serde::{Deserialize, Serialize, Serializer};

use super::graph::Definition;
use super::record::{self, Field, Header, Record, Snapshot, Stage};
use super::store::{Store, WATCH};
use super::{JobPhase, RunId};
use crate::base::key::{escape, unescape_text};
use crate::{Error, Result};

/// Where a run stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunStatus {
    /// It is stored, and has not been started.
    Prepared,
    /// It has jobs to run.
    Running,
    /// Every job succeeded, was skipped or was allowed to fail.
    Finished,
    /// A job failed, and nothing more can run.
    Failed,
    /// It was stopped.
    Stopped,
}

impl RunStatus {
    /// Every status.
    pub const ALL: [Self; 5] = [
        Self::Prepared,
        Self::Running,
        Self::Finished,
        Self::Failed,
        Self::Stopped,
    ];

    /// Whether the run is finished, failed or stopped.
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Prepared | Self::Running)
    }

    pub(super) fn code(self) -> &'static str {
        ["p", "r", "d", "f", "s"][self as usize]
    }

    pub(super) fn from_code(code: &[u8]) -> Result<Self> {
        let found = Self::ALL
            .into_iter()
            .find(|status| status.code().as_bytes() == code);
        found.ok_or_else(record::damaged)
    }
}

impl fmt::Display for RunStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl FromStr for RunStatus {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let named = |status: &Self| status.to_string().eq_ignore_ascii_case(text);
        Self::ALL
            .into_iter()
            .find(named)
            .ok_or_else(|| Error::Parse {
                expected: "run status (prepared, running, finished, failed or stopped)".to_owned(),
                text: text.to_owned(),
            })
    }
}

/// Where a job, or an item of a fan-out, stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobState {
    /// It waits for other jobs.
    Waiting,
    /// It is queued, or waits for a delay or a retry.
    Pending,
    /// A worker has it, or it has fanned out and has items left.
    Running,
    /// It gave its output.
    Succeeded,
    /// It has no attempts left.
    Failed,
    /// Its `if` was false, or it is `on failure` in a run that finished.
    Skipped,
}

impl fmt::Display for JobState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// The entity that a run is tied to.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct RunLink {
    /// Its kind, such as `User`.
    pub label: String,
    /// Its id.
    pub id: String,
}

impl RunLink {
    pub(super) fn stored(label: &str, id: &str) -> String {
        format!("{}:{}", escape(label), escape(id))
    }

    fn read(stored: &[u8]) -> Option<Self> {
        let (label, id) = str::from_utf8(stored).ok()?.split_once(':')?;
        Some(Self {
            label: unescape_text(label),
            id: unescape_text(id),
        })
    }
}

impl fmt::Display for RunLink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}({})", self.label, self.id)
    }
}

/// Reads `User(10)`, or `User:10`, which a shell needs no quotes for.
impl FromStr for RunLink {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let link = text.trim();
        let parts = link
            .find(['(', ':'])
            .and_then(|at| match link.split_at(at) {
                (label, id) if id.starts_with(':') => Some((label, &id[1..])),
                (label, id) => Some((label, id[1..].strip_suffix(')')?)),
            });
        let (label, id) = parts.ok_or_else(|| Error::Parse {
            expected: "link, such as User(10)".to_owned(),
            text: text.to_owned(),
        })?;
        Ok(Self {
            label: label.trim().to_owned(),
            id: id.to_owned(),
        })
    }
}

/// A run without its jobs. Times serialise as RFC 3339.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct RunSummary {
    /// Its id.
    pub id: RunId,
    /// Its workflow's stored name.
    pub workflow: String,
    /// Where it stands.
    pub status: RunStatus,
    /// The entity that it is tied to.
    pub link: Option<RunLink>,
    /// When it was created.
    #[serde(serialize_with = "rfc3339")]
    pub created_at: SystemTime,
    /// When it was started.
    #[serde(serialize_with = "rfc3339")]
    pub started_at: Option<SystemTime>,
    /// When it ended.
    #[serde(serialize_with = "rfc3339")]
    pub ended_at: Option<SystemTime>,
    /// When it will be gone.
    #[serde(serialize_with = "rfc3339")]
    pub expires_at: Option<SystemTime>,
}

impl RunSummary {
    pub(super) fn new(id: RunId, workflow: &str, header: &Header, link: &Field) -> Self {
        Self {
            id,
            workflow: workflow.to_owned(),
            status: header.status,
            link: link.as_deref().and_then(RunLink::read),
            created_at: id.created_at(),
            started_at: header.started_at,
            ended_at: header.ended_at,
            expires_at: header.expires_at,
        }
    }
}

/// A run and its jobs, at one instant. It derefs to its [`RunSummary`].
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Monitor {
    /// The run's id, workflow, status, link and times.
    #[serde(flatten)]
    pub summary: RunSummary,
    /// What holds it up: a worker that can take it, or a delay.
    pub waiting_for: Option<String>,
    /// Its jobs, in the order of its graph.
    pub jobs: Vec<JobMonitor>,
}

impl Deref for Monitor {
    type Target = RunSummary;

    fn deref(&self) -> &RunSummary {
        &self.summary
    }
}

impl Monitor {
    /// The job with this name.
    pub fn job(&self, name: impl AsRef<str>) -> Option<&JobMonitor> {
        self.jobs.iter().find(|job| job.name == name.as_ref())
    }
}

/// One line for the run, and one for each job. Control characters in stored text are escaped.
impl fmt::Display for Monitor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", printable(&self.workflow), self.id)?;
        if let Some(link) = &self.link {
            write!(f, " for {}", printable(&link.to_string()))?;
        }
        write!(f, ": {}", self.status)?;
        if let Some(reason) = &self.waiting_for {
            write!(f, ", waiting for {}", printable(reason))?;
        }
        for job in &self.jobs {
            write!(f, "\n  {:<20} {}", printable(&job.name), job.state)?;
            if let Some(total) = job.total {
                write!(f, " {}/{total}", job.processed)?;
            }
            if job.failures > 0 {
                write!(f, ", {} failed", job.failures)?;
            }
            if let Some(error) = job.errors.last().filter(|_| job.state == JobState::Failed) {
                write!(f, ": {}", printable(&error.message))?;
            }
        }
        Ok(())
    }
}

/// `text`, with escapes for the characters that would move the cursor or turn the line around.
fn printable(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        let steers = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if steers || c.is_control() {
            out.extend(c.escape_default());
        } else {
            out.push(c);
        }
    }
    out
}

/// One job of a [`Monitor`]. It derefs to its [`Progress`].
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct JobMonitor {
    /// Its name.
    pub name: String,
    /// Where it stands.
    pub state: JobState,
    /// The attempts that it has begun, since the start or the last `resume` that reran it.
    pub attempts: u32,
    /// When it may be taken, while it is pending.
    #[serde(serialize_with = "rfc3339")]
    pub due_at: Option<SystemTime>,
    /// When its latest attempt began.
    #[serde(serialize_with = "rfc3339")]
    pub started_at: Option<SystemTime>,
    /// When it ended.
    #[serde(serialize_with = "rfc3339")]
    pub ended_at: Option<SystemTime>,
    /// Its last five errors, oldest first. A fan-out that fails has that of its first failed item.
    pub errors: Vec<AttemptError>,
    /// Its tracked steps, or for a fan-out its items.
    #[serde(flatten)]
    pub progress: Progress,
}

impl Deref for JobMonitor {
    type Target = Progress;

    fn deref(&self) -> &Progress {
        &self.progress
    }
}

impl JobMonitor {
    /// `absent` is its state if it has no record.
    pub(super) fn read(
        name: &str,
        absent: JobState,
        [record, errors, steps]: [&Field; 3],
    ) -> Result<Self> {
        let record = record.as_deref().map(Record::read).transpose()?;
        let state = record.as_ref().map_or(absent, |record| match record.stage {
            Stage::Queued | Stage::Delayed => JobState::Pending,
            Stage::Running | Stage::FannedOut => JobState::Running,
            Stage::Succeeded => JobState::Succeeded,
            Stage::Failed => JobState::Failed,
            Stage::Skipped => JobState::Skipped,
        });
        let time = record.as_ref().and_then(|record| record.time);
        Ok(Self {
            name: name.to_owned(),
            state,
            attempts: record.as_ref().map_or(0, |record| record.attempts),
            due_at: time.filter(|_| state == JobState::Pending),
            started_at: record.and_then(|record| record.started_at),
            ended_at: time.filter(|_| !matches!(state, JobState::Pending | JobState::Running)),
            errors: record::errors(errors.as_deref())?,
            progress: (steps.as_deref().map(record::steps).transpose()?).unwrap_or_default(),
        })
    }
}

/// Counts of steps or items.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Progress {
    /// How many there are, once that is known.
    pub total: Option<u64>,
    /// Those that succeeded.
    pub successes: u64,
    /// Those that failed.
    pub failures: u64,
    /// Successes and failures together.
    pub processed: u64,
}

impl Progress {
    pub(super) fn new(total: Option<u64>, successes: u64, failures: u64) -> Self {
        Self {
            total,
            successes,
            failures,
            processed: successes.saturating_add(failures),
        }
    }
}

/// Why one attempt did not succeed.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct AttemptError {
    /// The attempt, from 1.
    pub attempt: u32,
    /// When it was recorded.
    #[serde(serialize_with = "rfc3339")]
    pub at: SystemTime,
    /// The error and its causes.
    pub message: String,
}

pub(super) fn rfc3339<S: Serializer>(
    time: &(impl Into<Option<SystemTime>> + Copy),
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let time: Option<SystemTime> = (*time).into();
    let text = time.map(|time| {
        let time = time.min(record::time(u64::MAX));
        humantime::format_rfc3339_millis(time).to_string()
    });
    text.serialize(serializer)
}

/// The fields of a run that its monitor is made from.
fn fields(definition: &Definition) -> Vec<String> {
    let mut fields = vec!["l".to_owned()];
    for position in 0..definition.graph.jobs.len() {
        fields.extend(["", "e", "p", "f"].map(|kind| format!("{kind}{position}")));
    }
    fields
}

impl Store {
    pub(super) async fn monitor(&self, id: RunId, definition: &Definition) -> Result<Monitor> {
        let snapshot = self.snapshot(id, &fields(definition)).await?;
        self.describe(id, definition, snapshot).await
    }

    /// The monitor if the run has ended. Otherwise its end will be published.
    pub(super) async fn watch(
        &self,
        id: RunId,
        definition: &Definition,
    ) -> Result<Option<Monitor>> {
        let snapshot = self.snapshot_by(&WATCH, id, &fields(definition)).await?;
        if !snapshot.header.status.has_ended() {
            return Ok(None);
        }
        self.describe(id, definition, snapshot).await.map(Some)
    }

    async fn describe(
        &self,
        id: RunId,
        definition: &Definition,
        snapshot: Snapshot,
    ) -> Result<Monitor> {
        let graph = &definition.graph;
        let (link, rest) = snapshot.fields.split_first().ok_or_else(record::damaged)?;
        let summary = RunSummary::new(id, &graph.name, &snapshot.header, link);

        let (mut jobs, mut due) = (Vec::new(), Vec::new());
        for (job, [record, errors, steps, fan]) in graph.jobs.iter().zip(rest.as_chunks().0) {
            let absent = match (job.phase, summary.status) {
                (JobPhase::OnFailure, RunStatus::Finished) => JobState::Skipped,
                _ => JobState::Waiting,
            };
            let mut monitor = JobMonitor::read(&job.name, absent, [record, errors, steps])?;
            if let Some(fan) = fan {
                monitor.progress = record::fan(fan)?;
            }
            if monitor.state == JobState::Running
                || monitor.due_at.is_some_and(|due| due <= snapshot.now)
            {
                due.push(job);
            }
            jobs.push(monitor);
        }

        let waiting_for = match summary.status {
            RunStatus::Running if due.is_empty() => delay(&jobs),
            RunStatus::Running => self.missing_worker(definition, &due).await?,
            _ => None,
        };
        Ok(Monitor {
            summary,
            waiting_for,
            jobs,
        })
    }
}

/// The first delay to end, if nothing runs until then.
fn delay(jobs: &[JobMonitor]) -> Option<String> {
    let delayed = jobs.iter().filter_map(|job| Some((job.due_at?, &job.name)));
    let (due, name) = delayed.min()?;
    let idle = jobs.iter().all(|job| job.state != JobState::Running);
    idle.then(|| {
        format!(
            "`{name}` to be due at {}",
            humantime::format_rfc3339_seconds(due)
        )
    })
}
