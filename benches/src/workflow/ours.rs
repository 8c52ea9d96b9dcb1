//! Our side of each row.

use anyhow::{Result, ensure};
use redis_orm::prelude::*;
use redis_orm::{JobOutput, StateOf};
use testkit::{Server, eventually};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::{CONCURRENCY, JOBS, Tally};
use crate::harness::{Meter, Sample};

pub struct Double(pub(super) Tally, pub(super) u64);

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

workflow! {
    pub Graph(n: u64) with tally: Tally;
    run Double(tally.clone(), n) as left;
    run Double(tally.clone(), n) as right;
    run Double(tally.clone(), n) as join after [left, right];
    run Double(tally.clone(), n) as last after join;
}

/// An empty server, and a worker that waits on it.
pub struct Rig {
    pub db: Db,
    pub(super) tally: Tally,
    stop: oneshot::Sender<()>,
    worker: JoinHandle<redis_orm::Result<()>>,
}

impl Rig {
    pub(super) async fn new<W: Workflow>(server: &Server) -> Self
    where
        Tally: StateOf<W>,
    {
        server.run::<()>(&["FLUSHALL", "SYNC"]);
        let (db, tally, (stop, stopped)) =
            (server.connect().await, Tally::new(), oneshot::channel());
        let worker = Worker::new(&db)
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

pub async fn single(server: &Server) -> Result<Sample> {
    throughput(server, |n| Single { n }, Single::LAST).await
}

pub async fn graph(server: &Server) -> Result<Sample> {
    throughput(server, |n| Graph { n }, Graph::LAST).await
}

async fn throughput<W: Workflow>(
    server: &Server,
    inputs: fn(u64) -> W,
    last: JobOutput<W, u64>,
) -> Result<Sample>
where
    Tally: StateOf<W>,
{
    let rig = Rig::new::<W>(server).await;
    let count = (JOBS / W::graph().jobs.len()) as u64;
    let finished = rig.db.runs::<W>().status(RunStatus::Finished);
    let meter = Meter::start(server);
    let runs = rig.db.start_many((0..count).map(inputs)).await?;
    rig.tally
        .wait(JOBS, async || Ok(finished.count().await? == count))
        .await?;
    let sample = meter.stop(JOBS);
    for (n, run) in runs.iter().enumerate().step_by(97) {
        ensure!(
            run.output(last).await? == Some(n as u64 * 2),
            "a wrong output"
        );
    }
    rig.close().await?;
    Ok(sample)
}

/// One run at a time, each from `start` until `wait` gives its monitor.
pub async fn latency(server: &Server, runs: usize) -> Result<Sample> {
    let rig = Rig::new::<Graph>(server).await;
    let meter = Meter::start(server);
    for n in 0..runs as u64 {
        let monitor = rig.db.start(Graph { n }).await?.wait().await?;
        ensure!(monitor.status == RunStatus::Finished, "{monitor}");
    }
    let sample = meter.stop(runs);
    rig.close().await?;
    Ok(sample)
}
