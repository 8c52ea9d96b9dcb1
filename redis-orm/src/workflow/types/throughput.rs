//! How many jobs ended, over time.

use std::ops::AddAssign;
use std::time::SystemTime;

use serde::Serialize;

use super::time::rfc3339;

/// The attempts that ended in one period.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Throughput {
    /// When the period began, by the server's clock.
    #[serde(serialize_with = "rfc3339")]
    pub start: SystemTime,
    /// How they ended.
    #[serde(flatten)]
    pub jobs: JobCounts,
}

/// How many attempts at jobs and fan-out items ended in each way.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct JobCounts {
    /// With an output.
    pub succeeded: u64,
    /// With an error, and no retry left.
    pub failed: u64,
    /// With an error, to be tried again.
    pub retried: u64,
}

impl AddAssign for JobCounts {
    fn add_assign(&mut self, other: Self) {
        self.succeeded = self.succeeded.saturating_add(other.succeeded);
        self.failed = self.failed.saturating_add(other.failed);
        self.retried = self.retried.saturating_add(other.retried);
    }
}
