//! What a run has done so far.

use std::fmt;
use std::ops::Deref;
use std::time::SystemTime;

use serde::Serialize;

use super::id::RunId;
use super::link::RunLink;
use super::printable::printable;
use super::status::{JobState, RunStatus};
use super::time::rfc3339;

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
    /// The first of its `links`.
    pub link: Option<RunLink>,
    /// The entities that it is tied to.
    pub links: Vec<RunLink>,
    /// The run whose `start` statement created it.
    pub parent: Option<RunId>,
    /// Its jobs go ahead of those with a lower one.
    pub priority: i8,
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

/// A run and its jobs, at one instant. It derefs to its [`RunSummary`].
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Monitor {
    /// The run's id, workflow, status, link and times.
    #[serde(flatten)]
    pub summary: RunSummary,
    /// What holds it up: a worker that can take it, a paused queue, a limit, a delay, a signal or a child.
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
    /// When it may be taken, while it is pending and waits for no limit. While it awaits a signal, when it times out.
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
    /// The run that its `start` statement has created.
    pub child: Option<RunId>,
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
    pub(crate) fn new(total: Option<u64>, successes: u64, failures: u64) -> Self {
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
