//! Where runs and jobs stand.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// Where a run stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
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
#[non_exhaustive]
pub enum JobState {
    /// It waits for other jobs.
    Waiting,
    /// It is queued, or waits for a delay, a sleep, a retry or a limit.
    Pending,
    /// A worker has it, or it has fanned out and has items left.
    Running,
    /// It waits for a signal or for its child run.
    Awaiting,
    /// It gave its output.
    Succeeded,
    /// It has no attempts left.
    Failed,
    /// Its `if` was false, or it is `on failure` in a run that finished.
    Skipped,
    /// It waited for a signal, and none came in time.
    TimedOut,
}

impl JobState {
    /// Whether it has succeeded, failed, been skipped or timed out.
    pub fn has_ended(self) -> bool {
        !matches!(
            self,
            Self::Waiting | Self::Pending | Self::Running | Self::Awaiting
        )
    }
}

impl fmt::Display for JobState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TimedOut => f.pad("timed out"),
            _ => f.pad(&format!("{self:?}").to_lowercase()),
        }
    }
}
