//! Jobs, and the ways that they fail.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{JobContext, Payload};

/// Any error that a job can return.
pub type JobError = anyhow::Error;

/// What a job returns.
pub type JobResult<T = ()> = Result<T, JobError>;

/// One piece of work in a workflow. Its fields are its parameters.
///
/// A job runs at least once, so its side effects should be idempotent: see
/// [`JobContext::idempotency_key`].
///
/// ```
/// use redis_orm::prelude::*;
///
/// struct Double(u32);
///
/// impl Job for Double {
///     type Output = u32;
///
///     async fn perform(self, _: &JobContext) -> JobResult<u32> {
///         Ok(self.0 * 2)
///     }
/// }
///
/// # #[tokio::main] async fn main() {
/// assert_eq!(JobContext::test().perform(Double(21)).await.unwrap(), 42);
/// # }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a job",
    label = "a workflow can only run jobs",
    note = "add `impl Job for {Self}`"
)]
pub trait Job: Sized + Send + 'static {
    /// What it gives to later jobs. It is stored with the run.
    type Output: Payload;

    /// Does the work. An error or a panic fails the attempt.
    fn perform(self, cx: &JobContext) -> impl Future<Output = JobResult<Self::Output>> + Send;

    /// Whether a tracked step that gave this error is recorded and passed over, so that the job
    /// goes on. By default none is.
    fn recoverable(error: &JobError) -> bool {
        let _ = error;
        false
    }
}

/// Why a job with `allow_failure` failed, as later jobs see it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct JobFailure {
    /// The error of its last attempt.
    pub message: String,
}

/// An error that fails the job at once, whatever retries it has left.
pub fn fatal(error: impl Into<JobError>) -> JobError {
    JobError::new(Signal::Fatal(error.into()))
}

/// An error that makes the job run again after `delay`, with no attempt spent.
pub fn retry_after(delay: Duration) -> JobError {
    JobError::new(Signal::Later(delay))
}

/// An error and its causes in one line, without any cause whose text is there already.
pub(super) fn describe(error: &JobError) -> String {
    let mut message = error.to_string();
    for cause in error.chain().skip(1).map(ToString::to_string) {
        if !message.contains(&cause) {
            message = format!("{message}: {cause}");
        }
    }
    message
}

/// An error that tells the worker what to do.
#[derive(Debug)]
pub(super) enum Signal {
    Fatal(JobError),
    Later(Duration),
    /// The run was stopped or deleted, or the worker is shutting down or has lost the job.
    Cancelled,
}

impl Signal {
    pub(super) fn of(error: &JobError) -> Option<&Self> {
        error.chain().find_map(|cause| cause.downcast_ref())
    }
}

impl fmt::Display for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fatal(error) => f.write_str(&describe(error)),
            Self::Later(delay) => write!(f, "the job asked to run again after {delay:?}"),
            Self::Cancelled => f.write_str("the job was cancelled"),
        }
    }
}

impl std::error::Error for Signal {}
