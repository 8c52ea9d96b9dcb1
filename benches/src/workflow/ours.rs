//! Our side of each row.

use anyhow::{Result, ensure};
use redis_orm::prelude::*;
use redis_orm::{JobOutput, StateOf};
use testkit::Server;

use super::rig::{Double, Rig, Single};
use super::{JOBS, Tally};
use crate::harness::{Meter, Sample, concurrently};

workflow! {
    pub Graph(n: u64) with tally: Tally;
    run Double(tally.clone(), n) as left;
    run Double(tally.clone(), n) as right;
    run Double(tally.clone(), n) as join after [left, right];
    run Double(tally.clone(), n) as last after join;
}

workflow! {
    pub Limited(n: u64) with tally: Tally;
    #[job(limit(key = n % 100, concurrent = 2))]
    run Double(tally.clone(), n) as last;
}

const TENANTS: usize = 1000;

pub async fn limited(server: &Server) -> Result<Sample> {
    throughput(server, |n| Limited { n }, Limited::LAST).await
}

/// Many callers each start one job at a time.
pub async fn start(server: &Server) -> Result<Sample> {
    let rig = Rig::new::<Single>(server).await;
    let (db, finished) = (
        rig.db.clone(),
        rig.db.runs::<Single>().status(RunStatus::Finished),
    );
    let meter = Meter::start(server);
    let start = move |n| {
        let start = db.start(Single { n: n as u64 });
        async move { Ok(start.await.map(drop)?) }
    };
    concurrently(JOBS, start).await?;
    rig.tally
        .wait(JOBS, async || Ok(finished.count().await? == JOBS as u64))
        .await?;
    let sample = meter.stop(JOBS);
    rig.close().await?;
    Ok(sample)
}

/// The jobs of [`single`], spread over many scopes that have each had a run before.
pub async fn tenants(server: &Server) -> Result<Sample> {
    let rig = Rig::with_scopes::<Single>(server).await;
    let start_in_each = |runs: u64| {
        let db = rig.db.clone();
        concurrently(TENANTS, move |tenant| {
            let db = db.scope(tenant);
            async move {
                Ok(db
                    .start_many((0..runs).map(|n| Single { n }))
                    .await
                    .map(drop)?)
            }
        })
    };
    // A partition lists lanes for as long as any scope in it has a job queued or running.
    let are_recorded = async || {
        Ok((0..16).all(|partition| {
            !server.run::<bool>(&["EXISTS", &format!("orm:{{w:{partition}}}:lanes")])
        }))
    };
    start_in_each(1).await?;
    rig.tally.wait(TENANTS, are_recorded).await?;
    let meter = Meter::start(server);
    start_in_each((JOBS / TENANTS) as u64).await?;
    rig.tally.wait(JOBS, are_recorded).await?;
    let sample = meter.stop(JOBS);
    let finished = rig
        .db
        .workflows()
        .with_scopes()
        .get("Single")
        .await?
        .runs
        .finished;
    ensure!(
        finished == (JOBS + TENANTS) as u64,
        "{finished} runs finished"
    );
    rig.close().await?;
    Ok(sample)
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
