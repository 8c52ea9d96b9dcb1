//! Workflows with wide fan-outs and large values.

use anyhow::{Result, ensure};
use redis_orm::prelude::*;

use super::Stopwatch;
use crate::workflow::Tally;
use crate::workflow::ours::Graph;
use crate::workflow::rig::{Double, Rig, Single};

workflow! {
    pub Fan(numbers: Vec<u64>, offset: u64) with tally: Tally;
    run Double(tally.clone(), n + offset) as items for n in numbers;
    run Double(tally.clone(), items.iter().sum()) as sum after items;
}

workflow! {
    Brood(width: u64) with _tally: Tally;
    start Single { n } as children for n in 0..width;
}

struct Echo(String);

impl Job for Echo {
    type Output = String;

    async fn perform(self, _: &JobContext) -> JobResult<String> {
        Ok(self.0)
    }
}

struct Steps(u64);

impl Job for Steps {
    type Output = ();

    async fn perform(self, cx: &JobContext) -> JobResult {
        cx.track_each("steps", 0..self.0, |n| *n, |_| async { Ok(()) })
            .await
    }
}

workflow! {
    Heavy(text: String, steps: u64) with _tally: Tally;
    run Echo(text) as first;
    run Echo(first) as second after first;
    run Steps(steps);
}

/// A run of `width` items, finished.
pub async fn fan_out(db: &Db, width: u64) -> Result<Run<Fan>> {
    let run = db
        .start(Fan {
            numbers: (0..width).collect(),
            offset: 1,
        })
        .await?;
    run.wait().await?;
    ensure!(
        run.output(Fan::SUM).await? == Some(2 * width * (width + 1)),
        "a wrong sum"
    );
    Ok(run)
}

async fn all_end<W: Workflow>(db: &Db, inputs: Vec<W>) -> Result<()> {
    for run in db.start_many(inputs).await? {
        ensure!(run.wait().await?.status == RunStatus::Finished);
    }
    Ok(())
}

pub async fn run(watch: &Stopwatch<'_>) -> Result<()> {
    let rig = Rig::new::<Fan>(watch.server).await;
    watch
        .time(
            "a fan-out of 10,000, start to end",
            fan_out(&rig.db, 10_000),
        )
        .await?;
    let run = watch
        .time(
            "a fan-out of 100,000, start to end",
            fan_out(&rig.db, 100_000),
        )
        .await?;
    watch
        .time("its 100,000 outputs", run.output(Fan::ITEMS))
        .await?;
    watch.time("its delete", run.delete()).await?;
    watch
        .time(
            "start_many of 100,000",
            rig.db.start_many((0..100_000).map(|n| Graph { n })),
        )
        .await?;
    rig.close().await?;

    let rig = Rig::new::<Brood>(watch.server).await;
    let brood = rig.db.start(Brood { width: 10_000 }).await?;
    let worker = Worker::new(&rig.db)
        .register::<Single>(Tally::new())
        .concurrency(100);
    watch
        .time(
            "10,000 children, start to end",
            worker.run_until(brood.wait()),
        )
        .await?;
    ensure!(brood.status().await? == RunStatus::Finished);
    watch.time("their parent's delete", brood.delete()).await?;
    rig.close().await?;

    let rig = Rig::new::<Heavy>(watch.server).await;
    let heavy = |bytes, steps| Heavy {
        text: "x".repeat(bytes),
        steps,
    };
    watch
        .time(
            "100 runs that pass 1 MB through two jobs",
            all_end(&rig.db, (0..100).map(|_| heavy(1_000_000, 0)).collect()),
        )
        .await?;
    watch
        .time(
            "a job of 10,000 tracked steps",
            all_end(&rig.db, vec![heavy(0, 10_000)]),
        )
        .await?;
    rig.close().await
}
