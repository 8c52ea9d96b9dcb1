//! No kind of work keeps a worker from the rest.

use std::time::Duration;

use redis_orm::prelude::*;
use testkit::{Bed, Server};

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
async fn a_job_that_must_run_alone_does_not_stall_a_worker_that_cannot_empty() {
    workflow! {
        Suspect with s: Stage;
        #[job(queue = "high")]
        run Act(s.clone(), "suspect", 0) as suspect;
    }
    let (server, stage) = (Server::start(), Stage::default());
    let db = Db::builder(server.url()).run_partitions(1);
    let db = db.connect().await.unwrap();
    let suspect = db.start(Suspect).await.unwrap();
    let [ready]: [String; 1] = server.run(&["ZRANGE", "orm:{w:0}:lanes", "0", "-1"]);
    server.run::<()>(&["RENAME", &format!("orm:{{w:0}}:lane:{ready}"), "aside"]);

    let gate = stage.gate("only");
    let long = db.start(One { n: 0 }).await.unwrap();
    let worker = stage.worker::<One>(&db).register::<Suspect>(stage.clone());
    let worker = worker.register::<Fan>(stage.clone());
    let worker = worker.queues(["high", "default"]);
    let serving = serve(worker.lease(Duration::from_secs(1)));
    stage.began("only", 1).await;

    // As a second takeover leaves it.
    let alone = ready.replacen('r', "a", 1);
    server.run::<()>(&["RENAME", "aside", &format!("orm:{{w:0}}:lane:{alone}")]);
    server.run::<()>(&["ZADD", "orm:{w:0}:lanes", "0", &alone]);
    server.run::<()>(&["PUBLISH", "orm:{w}:wake", &format!("0 0 {alone}")]);

    finished(&db.start(Fan { width: 2 }).await.unwrap()).await;
    let calls = server.sent("evalsha");
    tokio::time::sleep(Duration::from_millis(300)).await;
    assert!(server.sent("evalsha") - calls < 20, "the worker spins");
    assert_eq!(stage.count("suspect"), 0);
    gate.open();
    finished(&long).await;
    finished(&suspect).await;
    serving.shut_down().await;
}
