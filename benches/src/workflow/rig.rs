//! A job, and a worker that waits for it.

use anyhow::Result;
use redis_orm::StateOf;
use redis_orm::prelude::*;
use testkit::{Server, eventually};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::{CONCURRENCY, Tally};

pub struct Double(pub Tally, pub u64);

impl Job for Double {
    type Output = u64;

    async fn perform(self, _: &JobContext) -> JobResult<u64> {
        Ok(self.0.double(self.1))
    }
}

workflow! {
    pub Single(n: u64) with tally: Tally;
    run Double(tally.clone(), n) as last;
}

/// An empty server, and a worker that waits on it.
pub struct Rig {
    pub db: Db,
    pub(super) tally: Tally,
    stop: oneshot::Sender<()>,
    worker: JoinHandle<redis_orm::Result<()>>,
}

impl Rig {
    pub async fn new<W: Workflow>(server: &Server) -> Self
    where
        Tally: StateOf<W>,
    {
        Self::with::<W>(server, |worker| worker).await
    }

    pub async fn with_scopes<W: Workflow>(server: &Server) -> Self
    where
        Tally: StateOf<W>,
    {
        Self::with::<W>(server, Worker::with_scopes).await
    }

    async fn with<W: Workflow>(server: &Server, configure: fn(Worker) -> Worker) -> Self
    where
        Tally: StateOf<W>,
    {
        server.run::<()>(&["FLUSHALL", "SYNC"]);
        let (db, tally, (stop, stopped)) =
            (server.connect().await, Tally::new(), oneshot::channel());
        let worker = configure(Worker::new(&db))
            .register::<W>(tally.clone())
            .concurrency(CONCURRENCY);
        let worker = tokio::spawn(worker.run_until(stopped));
        let present = async || {
            db.workflows()
                .workers()
                .await
                .is_ok_and(|workers| !workers.is_empty())
        };
        eventually("the worker is there", present).await;
        Self {
            db,
            tally,
            stop,
            worker,
        }
    }

    pub async fn close(self) -> Result<()> {
        drop(self.stop);
        Ok(self.worker.await??)
    }
}
