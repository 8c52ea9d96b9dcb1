//! The ways that jobs fail.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Any error that a job can return.
pub type JobError = anyhow::Error;

/// What a job returns.
pub type JobResult<T = ()> = Result<T, JobError>;

/// Why a job with `allow_failure` failed, as later jobs see it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct JobFailure {
    /// The error of its last attempt.
    pub message: String,
}

/// An error that fails the job at once, whatever retries it has left.
pub fn fatal(error: impl Into<JobError>) -> JobError {
    JobError::new(Directive::Fatal(error.into()))
}

/// An error that makes the job run again after `delay`, with no attempt spent.
pub fn retry_after(delay: Duration) -> JobError {
    JobError::new(Directive::Later(delay))
}

/// An error and its causes in one line, without any cause whose text is there already.
pub(crate) fn describe(error: &JobError) -> String {
    let mut message = error.to_string();
    for cause in error.chain().skip(1).map(ToString::to_string) {
        if !message.contains(&cause) {
            message = format!("{message}: {cause}");
        }
    }
    message
}

/// An error that tells the worker what to do with the job, in place of the usual retry.
#[derive(Debug)]
pub(crate) enum Directive {
    Fatal(JobError),
    Later(Duration),
    /// The run was stopped or deleted, or the worker is shutting down or has lost the job.
    Cancelled,
}

impl Directive {
    pub(crate) fn of(error: &JobError) -> Option<&Self> {
        error.chain().find_map(|cause| cause.downcast_ref())
    }
}

impl fmt::Display for Directive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fatal(error) => f.write_str(&describe(error)),
            Self::Later(delay) => write!(f, "the job asked to run again after {delay:?}"),
            Self::Cancelled => f.write_str("the job was cancelled"),
        }
    }
}

impl std::error::Error for Directive {}
