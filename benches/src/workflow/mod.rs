//! The `workflow/*` rows. On both sides a worker is already waiting, jobs are enqueued in bulk, each
//! returns a number that is kept, and the clock stops when the server has the last result.

mod bullmq;
pub mod ours;
mod queues;
pub mod rig;
mod rows;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use testkit::PATIENCE;
use tokio::sync::Semaphore;

pub use rows::run;

const JOBS: usize = 40_000;
const CONCURRENCY: usize = 100;

/// Counts the jobs that ran, so that the server is not polled until the end.
#[derive(Clone)]
pub struct Tally(Arc<Semaphore>);

impl Tally {
    pub fn new() -> Self {
        Self(Arc::new(Semaphore::new(0)))
    }

    /// The work of every job.
    fn double(&self, n: u64) -> u64 {
        self.0.add_permits(1);
        n * 2
    }

    /// Waits until `jobs` have run and `recorded` says that the server has their results.
    async fn wait(
        &self,
        jobs: usize,
        mut recorded: impl AsyncFnMut() -> Result<bool>,
    ) -> Result<()> {
        let waiting = async {
            self.0.acquire_many(jobs as u32).await?.forget();
            while !recorded().await? {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
            Ok(())
        };
        tokio::time::timeout(PATIENCE, waiting)
            .await
            .context("the jobs did not finish")?
    }
}
