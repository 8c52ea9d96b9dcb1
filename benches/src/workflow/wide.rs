//! Large cases beside small ones, to show that no cost grows faster than its job. They run only when
//! named, as by `wide/workflow`.

use std::time::Instant;

use anyhow::{Result, ensure};
use redis_orm::prelude::*;
use testkit::Server;

use super::Tally;
use super::rig::{Double, Rig, Single};
use crate::harness::{Bench, Meter, Row, Sample, Unit};

workflow! {
    Fan(numbers: Vec<u64>, offset: u64) with tally: Tally;
    run Double(tally.clone(), n + offset) as items for n in numbers;
    run Double(tally.clone(), items.iter().sum()) as sum after items;
}

pub async fn run(bench: &mut Bench) -> Result<()> {
    if bench.names("wide/workflow-fan-out") {
        let row = Row {
            name: "wide/workflow-fan-out",
            peer: "100,000 items against 10,000",
            unit: Unit::PerSecond,
            target: 0.8,
        };
        watch_scripts(bench.empty_server());
        let wide = async |server: &Server| fan_out(server, 100_000).await;
        bench
            .compare(row, wide, async |server| fan_out(server, 10_000).await)
            .await?;
        slowest_script(bench.empty_server());
    }
    if bench.names("wide/workflow-million") {
        million(bench.empty_server()).await?;
    }
    Ok(())
}

fn watch_scripts(server: &Server) {
    server.run::<()>(&[
        "CONFIG",
        "SET",
        "slowlog-log-slower-than",
        "2000",
        "slowlog-max-len",
        "100000",
    ]);
    server.run::<()>(&["SLOWLOG", "RESET"]);
}

/// Its id, time, microseconds, arguments, and client address and name.
type SlowEntry = (u64, u64, u64, Vec<Vec<u8>>, String, String);

fn slowest_script(server: &Server) {
    let entries: Vec<SlowEntry> = server.run(&["SLOWLOG", "GET", "-1"]);
    let scripts = entries
        .iter()
        .filter(|entry| entry.3[0].starts_with(b"EVAL"));
    let mut times: Vec<_> = scripts.map(|entry| entry.2).collect();
    times.sort_by(|a, b| b.cmp(a));
    println!(
        "  {} scripts over 2 ms; the slowest, in µs: {:?}",
        times.len(),
        &times[..times.len().min(5)]
    );
}

async fn fan_out(server: &Server, width: u64) -> Result<Sample> {
    let rig = Rig::new::<Fan>(server).await;
    let meter = Meter::start(server);
    let run = rig
        .db
        .start(Fan {
            numbers: (0..width).collect(),
            offset: 1,
        })
        .await?;
    run.wait().await?;
    let sample = meter.stop(width as usize);
    ensure!(
        run.output(Fan::SUM).await? == Some(2 * width * (width + 1)),
        "a wrong sum"
    );
    if width > 10_000 {
        timed("the monitor and 50 items", async {
            tokio::try_join!(run.monitor(), run.items("items", 90_000..90_050))
        })
        .await?;
    }
    rig.close().await?;
    Ok(sample)
}

/// Times what a dashboard asks, with a million finished runs stored.
async fn million(server: &Server) -> Result<()> {
    let rig = Rig::new::<Single>(server).await;
    watch_scripts(server);
    let running = rig.db.runs::<Single>().status(RunStatus::Running);
    for _ in 0..10 {
        rig.db
            .start_many((0..100_000).map(|n| Single { n }))
            .await?;
        rig.tally
            .wait(100_000, async || Ok(running.count().await? == 0))
            .await?;
    }
    let tools = rig.db.workflows();
    let listed = timed("the workflows with their counts", tools.list()).await?;
    ensure!(listed[0].runs.finished == 1_000_000, "a wrong count");
    let page = timed("a page of 50 runs", tools.runs().page()).await?;
    timed(
        "a page of 500 runs",
        tools.runs().after(page.runs[49].id).limit(500).page(),
    )
    .await?;
    timed("queue depths", tools.queues()).await?;
    slowest_script(server);
    rig.close().await
}

async fn timed<T>(what: &str, call: impl Future<Output = redis_orm::Result<T>>) -> Result<T> {
    let started = Instant::now();
    let value = call.await?;
    println!("  {what}: {:.1?}", started.elapsed());
    Ok(value)
}
