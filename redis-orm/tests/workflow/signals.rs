//! Jobs that are told to stop, by their run or by their worker's shutdown.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use redis_orm::prelude::*;
use testkit::{Bed, Proxy, Server, eventually};

use crate::support::*;

const HOUR: Duration = Duration::from_secs(3600);

#[tokio::test]
async fn a_job_that_ignores_stop_or_delete_is_dropped_after_the_grace() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    stage.on("only", |_, _| Box::pin(std::future::pending()));
    let worker = stage.worker::<One>(&bed.db).lease(HOUR);
    let worker = serve(worker.grace(Duration::from_millis(50)));
    let runs = (0..10).map(|n| One { n });
    let runs = bed.db.start_many(runs).await.unwrap();
    stage.began("only", 10).await;
    for pair in runs.chunks(2) {
        tokio::try_join!(pair[0].stop(), pair[1].delete()).unwrap();
    }
    let gate = stage.gate("only");
    let later = (0..10).map(|n| One { n });
    bed.db.start_many(later).await.unwrap();
    stage.began("only", 20).await;
    let job = &runs[0].monitor().await.unwrap().jobs[0];
    assert_eq!((job.state, job.attempts), (JobState::Pending, 0));
    gate.open();
    worker.shut_down().await;
}

#[tokio::test]
async fn a_job_is_signalled_when_shutdown_begins_and_has_time_to_tidy_up() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    stage.on("only", |cx, _| {
        Box::pin(async move {
            cx.cancelled().await;
            cx.db().prepare(Fan { width: 0 }).await?;
            anyhow::bail!("it was interrupted")
        })
    });
    let run = bed.db.start(One { n: 0 }).await.unwrap();
    let worker = serve(stage.worker::<One>(&bed.db).grace(HOUR));
    stage.began("only", 1).await;
    worker.shut_down().await;
    assert_eq!(bed.db.runs::<Fan>().count().await.unwrap(), 1);
    let job = &run.monitor().await.unwrap().jobs[0];
    assert_eq!((job.state, job.attempts), (JobState::Pending, 0));
}

#[tokio::test]
async fn shutdown_records_the_item_in_flight_even_through_an_outage_and_starts_no_other() {
    let (server, stage) = (Server::start(), Stage::default());
    let (proxy, db) = (Arc::new(Proxy::to(&server)), server.connect().await);
    let done = Arc::new(Mutex::new(Vec::new()));
    let (log, faulty) = (done.clone(), proxy.clone());
    stage.on("only", move |cx, _| {
        let (log, proxy) = (log.clone(), faulty.clone());
        Box::pin(async move {
            let work = async |n| {
                log.lock().unwrap().push(n);
                if n == 2 {
                    cx.cancelled().await;
                    let proxy = proxy.clone();
                    proxy.refuse();
                    tokio::spawn(async move {
                        tokio::time::sleep(Duration::from_millis(100)).await;
                        proxy.heal();
                    });
                }
                Ok(())
            };
            cx.track_each("items", 0..5, |n| *n, work).await?;
            Ok(0)
        })
    });
    let run = db.start(One { n: 0 }).await.unwrap();
    let worker = serve(stage.worker::<One>(&proxy.connect().await).grace(HOUR));
    let begun = || done.lock().unwrap().clone();
    eventually("the third item begins", async || begun().len() == 3).await;
    worker.shut_down().await;
    assert_eq!(run.monitor().await.unwrap().jobs[0].processed, 3);
    stage.drain::<One>(&db).await;
    finished(&run).await;
    assert_eq!(begun(), [0, 1, 2, 3, 4]);
}

#[tokio::test]
async fn a_job_that_ignores_shutdown_may_still_succeed_and_no_more_start() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    stage.on("join", |cx, n| {
        Box::pin(async move {
            cx.cancelled().await;
            Ok(n)
        })
    });
    let run = bed.db.start(Diamond { n: 1 }).await.unwrap();
    let worker = serve(stage.worker::<Diamond>(&bed.db).grace(HOUR));
    stage.began("join", 1).await;
    worker.shut_down().await;
    assert_eq!(
        states(&run.monitor().await.unwrap())[2..4],
        [JobState::Succeeded, JobState::Pending]
    );
}
