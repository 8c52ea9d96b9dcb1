//! The trait that users implement.

use super::context::JobContext;
use super::error::{JobError, JobResult};
use super::payload::Payload;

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

impl JobContext {
    /// Runs `job` in this context, with its [`recoverable`](Job::recoverable) in force.
    pub fn perform<J: Job>(&self, job: J) -> impl Future<Output = JobResult<J::Output>> + Send {
        self.enter(J::recoverable, job.perform(self))
    }
}
