//! The `workflow/*` rows. On both sides a worker is already waiting, jobs are enqueued in bulk, each
//! returns a number that is kept, and the clock stops when the server has the last result.

#[cfg(feature = "peers")]
mod bullmq;
#[cfg(feature = "peers")]
mod ours;
#[cfg(feature = "peers")]
mod queues;
mod rig;
#[cfg(feature = "peers")]
mod rows;
mod wide;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use testkit::PATIENCE;
use tokio::sync::Semaphore;

use crate::harness::Bench;

#[cfg(feature = "peers")]
const JOBS: usize = 40_000;
const CONCURRENCY: usize = 100;

pub async fn run(bench: &mut Bench) -> Result<()> {
    #[cfg(feature = "peers")]
    rows::run(bench).await?;
    #[cfg(not(feature = "peers"))]
    if bench.wants("workflow/") {
        bench.not_run("workflow/*", "built without the `peers` feature");
    }
    wide::run(bench).await
}

/// Counts the jobs that ran, so that the server is not polled until the end.
#[derive(Clone)]
struct Tally(Arc<Semaphore>);

impl Tally {
    fn new() -> Self {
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
