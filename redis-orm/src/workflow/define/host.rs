//! What a [`JobContext`](crate::JobContext) needs of whatever runs its job: a worker, or a unit test.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio_util::sync::CancellationToken;

use super::error::JobResult;
use crate::workflow::types::RunId;
use crate::{Db, Result};

/// Which attempt at which job this is.
pub(crate) struct Identity<'a> {
    pub(crate) workflow: &'a str,
    pub(crate) run: RunId,
    pub(crate) job: &'a str,
    /// The position of the item, in a fan-out.
    pub(crate) item: Option<usize>,
    pub(crate) attempt: u32,
}

/// A tracked step, or one item of it, that has ended.
pub(crate) struct EndedStep<'a> {
    pub(crate) name: &'a str,
    /// The step's checkpoint before, which is empty if it had none.
    pub(crate) from: &'a [u8],
    /// The step's checkpoint from now on.
    pub(crate) to: &'a [u8],
    /// The key of the `track_each` item, as JSON.
    pub(crate) item: Option<&'a [u8]>,
    /// The message of its recoverable error, if it gave one.
    pub(crate) error: Option<String>,
    /// The job's number of steps, in case a fail-over has lost it.
    pub(crate) total: Option<u64>,
}

/// Runs one attempt at a job, and stores its progress.
pub(crate) trait Host: Send + Sync {
    fn identity(&self) -> Identity<'_>;

    fn db(&self) -> Option<&Db>;

    fn cancellation(&self) -> &CancellationToken;

    /// Begins to store the job's number of steps, ahead of any later step.
    fn set_total(self: Arc<Self>, total: u64);

    /// A step's checkpoint, which is empty if it has none.
    fn checkpoint<'a>(&'a self, step: &'a str) -> BoxFuture<'a, JobResult<Vec<u8>>>;

    /// Counts a step and moves its checkpoint, together.
    fn record<'a>(&'a self, step: EndedStep<'a>) -> BoxFuture<'a, JobResult>;

    /// The job begins to wait for a run, so another job may have its place in the worker.
    fn lend_place(&self) -> Result<()>;

    /// The wait that [`lend_place`](Self::lend_place) allowed is over.
    fn take_place_back(&self);
}

/// The host of a job in a unit test. It stores nothing.
pub(crate) struct TestHost {
    run: RunId,
    db: Option<Db>,
    cancellation: CancellationToken,
}

impl TestHost {
    pub(crate) fn new(db: Option<Db>) -> Self {
        Self {
            run: RunId::generate(0),
            db,
            cancellation: CancellationToken::new(),
        }
    }
}

impl Host for TestHost {
    fn identity(&self) -> Identity<'_> {
        Identity {
            workflow: "test",
            run: self.run,
            job: "test",
            item: None,
            attempt: 1,
        }
    }

    fn db(&self) -> Option<&Db> {
        self.db.as_ref()
    }

    fn cancellation(&self) -> &CancellationToken {
        &self.cancellation
    }

    fn set_total(self: Arc<Self>, _: u64) {}

    fn checkpoint<'a>(&'a self, _: &'a str) -> BoxFuture<'a, JobResult<Vec<u8>>> {
        Box::pin(async { Ok(Vec::new()) })
    }

    fn record<'a>(&'a self, _: EndedStep<'a>) -> BoxFuture<'a, JobResult> {
        Box::pin(async { Ok(()) })
    }

    fn lend_place(&self) -> Result<()> {
        Ok(())
    }

    fn take_place_back(&self) {}
}
