//! No kind of work keeps a worker from the rest.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use redis_orm::prelude::*;
use testkit::{Bed, Proxy, Server};

use crate::support::*;

#[tokio::test]
async fn jobs_that_keep_coming_back_let_the_one_they_wait_for_run() {
    workflow! {
        Polling with s: Stage;
        run Act(s.clone(), "poll", 0) as first;
        run Act(s.clone(), "poll", 1) as second;
        run Act(s.clone(), "poll", 2) as third;
        run Act(s.clone(), "awaited", 3) as awaited;
    }
    let (bed, stage) = (Bed::new().await, Stage::default());
    let seen = stage.clone();
    stage.on("poll", move |_, n| {
        let waits = seen.count("awaited") == 0 && seen.count("poll") < 200;
        Box::pin(async move {
            if waits {
                return Err(retry_after(Duration::from_secs(1)));
            }
            Ok(n)
        })
    });
    let run = bed.db.start(Polling).await.unwrap();
    let worker = stage.worker::<Polling>(&bed.db);
    drain(worker.concurrency(1).skip_delays()).await;
    finished(&run).await;
    assert!(stage.count("poll") < 200);
}

#[tokio::test]
async fn suspects_run_one_at_a_time_beside_other_jobs_and_make_way_once_they_outlive_their_last_attempts()
 {
    let (server, stage) = (Server::start(), Stage::default());
    let db = one_partition(&server).await;
    let suspects = db.start_many((0..2).map(|n| One { n })).await.unwrap();
    stage.on("only", |_, _| Box::pin(std::future::pending()));
    // Two workers in turn are cut off while they run both jobs.
    let mut cut_off = Vec::new();
    for deaths in 1..=2 {
        let proxy = Proxy::to(&server);
        let worker = stage.worker::<One>(&proxy.connect().await);
        let worker = serve(worker.lease(Duration::from_secs(1)).grace(Duration::ZERO));
        stage.began("only", 2 * deaths).await;
        proxy.refuse();
        cut_off.push((proxy, worker));
    }

    let began = Arc::new(Mutex::new(Vec::new()));
    let (stage, times) = (Stage::default(), began.clone());
    let (open, opened) = tokio::sync::watch::channel(false);
    stage.on("only", move |_, n| {
        times.lock().unwrap().push(Instant::now());
        let mut opened = opened.clone();
        Box::pin(async move { Ok(opened.wait_for(|open| *open).await.map(|_| n)?) })
    });
    let worker = stage.worker::<One>(&db).register::<Fan>(stage.clone());
    let serving = serve(worker.lease(Duration::from_secs(1)));
    stage.began("only", 1).await;
    finished(&db.start(Fan { width: 20 }).await.unwrap()).await;
    stage.began("only", 2).await;
    let began = began.lock().unwrap().clone();
    assert!(
        began[1] - began[0] > Duration::from_millis(500),
        "they began together"
    );
    open.send_replace(true);
    for run in &suspects {
        assert_eq!(finished(run).await.jobs[0].attempts, 1);
    }
    serving.shut_down().await;
}
