//! Jobs that start other runs and wait for them.

use std::time::Duration;

use futures_util::future::try_join_all;
use redis_orm::prelude::*;
use testkit::{Bed, eventually};

use crate::support::*;

workflow! {
    #[job(retries = 0)]
    Parent(n: u64) with s: Stage;
    run Act(s.clone(), "parent", n) as parent;
}

#[tokio::test]
async fn jobs_that_wait_for_runs_lend_their_places() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    stage.on("parent", |cx, n| {
        Box::pin(async move {
            let children = cx.db().start_many([One { n }, One { n }]).await?;
            try_join_all(children.iter().map(Run::wait)).await?;
            Ok(n)
        })
    });
    let gate = stage.gate("only");
    let parents = (0..10).map(|n| Parent { n });
    let parents = bed.db.start_many(parents).await.unwrap();
    let worker = stage.worker::<Parent>(&bed.db);
    let worker = serve(worker.register::<One>(stage.clone()));
    stage.began("only", 10).await;
    // A job lends its one place, however many runs it waits for.
    let queued = async || bed.db.workflows().queues().await.unwrap()[0].ready;
    eventually("the other children are queued", async || {
        queued().await == 10
    })
    .await;
    assert_eq!(stage.count("only"), 10);
    gate.open();
    for parent in &parents {
        finished(parent).await;
    }
    worker.shut_down().await;
}

#[tokio::test]
async fn a_job_that_gives_up_waiting_takes_its_place_back() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let seen = stage.clone();
    stage.on("parent", move |cx, n| {
        let stage = seen.clone();
        Box::pin(async move {
            let never = cx.db().prepare(One { n }).await?;
            let child = cx.db().start(One { n }).await?;
            tokio::select! {
                _ = never.wait() => unreachable!("nobody starts it"),
                ended = child.wait() => ended?,
            };
            cx.db().start(One { n }).await?;
            // Only the passing of time can show that nothing happens in it.
            tokio::time::sleep(Duration::from_millis(100)).await;
            Ok(stage.count("only") as u64)
        })
    });
    let parent = bed.db.start(Parent { n: 0 }).await.unwrap();
    let worker = stage.worker::<Parent>(&bed.db).concurrency(1);
    drain(worker.register::<One>(stage.clone())).await;
    assert_eq!(parent.output(Parent::PARENT).await.unwrap(), Some(1));
}

#[tokio::test]
async fn past_the_most_places_that_may_be_lent_wait_fails_with_the_reason() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let db = bed.builder().run_partitions(1).connect().await.unwrap();
    let awaited = db.prepare(One { n: 0 }).await.unwrap();
    let shared = awaited.clone();
    stage.on("parent", move |_, n| {
        let awaited = shared.clone();
        Box::pin(async move { Ok(awaited.wait().await.map(|_| n)?) })
    });
    let parents = (0..1001).map(|n| Parent { n });
    let parents = db.start_many(parents).await.unwrap();
    let worker = serve(stage.worker::<Parent>(&db).concurrency(1));
    let monitor = end(&parents[1000]).await;
    let error = error_of(&monitor, "parent");
    assert!(error.contains("1000 jobs of this worker"), "{error}");
    awaited.stop().await.unwrap();
    let ended_well = db.runs::<Parent>().status(RunStatus::Finished);
    eventually("the others finish", async || {
        ended_well.count().await.unwrap() == 1000
    })
    .await;
    worker.shut_down().await;
}
