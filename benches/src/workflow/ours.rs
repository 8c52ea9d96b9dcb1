//! Our side of each row.

use anyhow::{Result, ensure};
use redis_orm::prelude::*;
use redis_orm::{JobOutput, StateOf};
use testkit::Server;

use super::rig::{Double, Rig, Single};
use super::{JOBS, Tally};
use crate::harness::{Meter, Sample};

workflow! {
    pub Graph(n: u64) with tally: Tally;
    run Double(tally.clone(), n) as left;
    run Double(tally.clone(), n) as right;
    run Double(tally.clone(), n) as join after [left, right];
    run Double(tally.clone(), n) as last after join;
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
