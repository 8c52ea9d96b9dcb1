//! The rows that have peers.

use anyhow::Result;
use testkit::Server;

use super::{bullmq, ours, queues};
use crate::harness::{Bench, Row, Sample, Unit};

const BULLMQ: &str = "bullmq-official";
const LATENCY_RUNS: usize = 500;

pub async fn run(bench: &mut Bench) -> Result<()> {
    let row = |name, peer, unit, target| Row {
        name,
        peer,
        unit,
        target,
    };
    for row in [
        row("workflow/graph", BULLMQ, Unit::PerSecond, 8.0),
        row("workflow/memory", BULLMQ, Unit::Bytes, 9.0),
    ] {
        if bench.wants(row.name) {
            bench.compare(row, ours::graph, bullmq::graph).await?;
        }
    }
    if bench.wants("workflow/single") {
        single(bench, row("workflow/single", "", Unit::PerSecond, 2.0)).await?;
    }
    if bench.wants("workflow/start") {
        let row = row("workflow/start", "chasquimq", Unit::PerSecond, 2.0);
        if queues::chasquimq_runs_on(bench.empty_server()) {
            bench
                .compare(row, ours::start, queues::chasquimq_singly)
                .await?;
        } else {
            bench.not_run(row.name, "its fastest peer, chasquimq, needs Redis 8.6");
        }
    }
    if bench.wants("workflow/limited") {
        let row = row("workflow/limited", "no limit", Unit::PerSecond, 0.5);
        bench.compare(row, ours::limited, ours::single).await?;
    }
    if bench.wants("workflow/tenants") {
        let row = row("workflow/tenants", "one scope", Unit::PerSecond, 0.5);
        bench.compare(row, ours::tenants, ours::single).await?;
    }
    if bench.wants("workflow/latency") {
        let ours = async |server: &Server| ours::latency(server, LATENCY_RUNS).await;
        let peer = async |server: &Server| bullmq::latency(server, LATENCY_RUNS).await;
        bench
            .compare(
                row("workflow/latency", BULLMQ, Unit::Microseconds, 2.0),
                ours,
                peer,
            )
            .await?;
    }
    Ok(())
}

/// Runs each queue once, and compares with the fastest.
async fn single(bench: &mut Bench, row: Row<'_>) -> Result<()> {
    let server = bench.empty_server();
    if !queues::chasquimq_runs_on(server) {
        bench.not_run(row.name, "its fastest peer, chasquimq, needs Redis 8.6");
        return Ok(());
    }
    let mut rates = Vec::new();
    for peer in ["chasquimq", BULLMQ, "apalis-redis"] {
        let sample = queue(peer, server).await?;
        let rate = sample.operations as f64 / sample.elapsed.as_secs_f64();
        println!("  {peer}: {rate:.0}/s");
        rates.push((rate as u64, peer));
    }
    let (_, peer) = rates.into_iter().max().unwrap_or_default();
    let fastest = async |server: &Server| queue(peer, server).await;
    bench
        .compare(Row { peer, ..row }, ours::single, fastest)
        .await
}

async fn queue(peer: &str, server: &Server) -> Result<Sample> {
    match peer {
        "chasquimq" => queues::chasquimq(server).await,
        BULLMQ => bullmq::single(server).await,
        _ => queues::apalis(server).await,
    }
}
