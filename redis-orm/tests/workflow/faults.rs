//! Servers of each test's own, which restart, fill up and lose replies.

use std::time::Duration;

use redis_orm::Error;
use redis_orm::prelude::*;
use serde_json::value::to_raw_value;
use testkit::{Proxy, Server, eventually};

use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn w10_busy_workers_outlive_a_restart_and_spend_no_attempts() {
    // Without a background `fsync` to wait for, each write is in the file before its reply is sent.
    let mut server = Server::with_args(&["--appendonly", "yes", "--appendfsync", "no"]);
    let (db, stage) = (server.connect().await, Stage::default());
    let gate = stage.gate("last");
    let runs = db
        .start_many((0..300).map(|n| Diamond { n }))
        .await
        .unwrap();
    let workers = [(); 2].map(|()| serve(stage.worker::<Diamond>(&db).concurrency(20)));
    let waiter = tokio::spawn({
        let run = runs[299].clone();
        async move { run.wait().await }
    });
    stage.began("last", 10).await;
    server.kill();
    gate.open();
    server.restart();
    finished_runs(&db, 300).await;
    assert_eq!(waiter.await.unwrap().unwrap().status, RunStatus::Finished);
    for run in &runs {
        assert!(
            run.monitor()
                .await
                .unwrap()
                .jobs
                .iter()
                .all(|job| job.attempts <= 1)
        );
    }
    assert_eq!(stage.log().len(), 300 * 5);
    for worker in workers {
        worker.shut_down().await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn lost_replies_and_flushed_scripts_neither_repeat_nor_strand_a_job() {
    let server = Server::start();
    let (proxy, db, stage) = (Proxy::to(&server), server.connect().await, Stage::default());
    stage.on("join", |cx, n| {
        Box::pin(async move {
            cx.track_each("steps", 0..3, |n| *n, async |_| Ok(()))
                .await
                .map(|()| n)
        })
    });
    let runs = db
        .start_many((0..200).map(|n| Diamond { n }))
        .await
        .unwrap();
    // The lease is too long for a takeover to mend a stranded claim.
    let worker = serve(
        stage
            .worker::<Diamond>(&proxy.connect().await)
            .lease(Duration::from_secs(3600)),
    );
    for jobs in (1..1000).step_by(70) {
        eventually("more jobs begin", async || stage.log().len() >= jobs).await;
        proxy.lose_next_reply();
        server.run::<()>(&["SCRIPT", "FLUSH"]);
    }
    finished_runs(&db, 200).await;
    assert_eq!(stage.log().len(), 200 * 5);
    for run in &runs {
        let join = &run.monitor().await.unwrap().jobs[2];
        assert_eq!((join.attempts, join.successes), (1, 3));
    }
    proxy.heal();
    worker.shut_down().await;
}

#[tokio::test]
async fn a_step_whose_reply_is_lost_is_counted_once() {
    let server = Server::start();
    let (proxy, stage) = (std::sync::Arc::new(Proxy::to(&server)), Stage::default());
    let (db, faulty) = (proxy.connect().await, proxy.clone());
    stage.on("only", move |cx, _| {
        let faulty = faulty.clone();
        Box::pin(async move {
            let work = async |_| {
                faulty.lose_next_reply();
                Ok(())
            };
            cx.track_each("steps", 0..3, |n| *n, work).await.map(|()| 0)
        })
    });
    let run = server.connect().await.start(One { n: 0 }).await.unwrap();
    stage.drain::<One>(&db).await;
    assert_eq!(finished(&run).await.jobs[0].successes, 3);
}

#[tokio::test]
async fn a_job_that_meets_an_outage_spends_no_attempt() {
    let server = Server::start();
    let (proxy, db, stage) = (Proxy::to(&server), server.connect().await, Stage::default());
    let (unreachable, log) = (proxy.connect().await, stage.clone());
    proxy.refuse();
    stage.on("only", move |cx, _| {
        let db = if log.count("only") <= 6 {
            unreachable.clone()
        } else {
            cx.db().clone()
        };
        Box::pin(async move { Ok(db.runs::<One>().count().await?) })
    });
    let run = db.start(One { n: 0 }).await.unwrap();
    stage.drain::<One>(&db).await;
    assert_eq!(
        (finished(&run).await.jobs[0].attempts, stage.count("only")),
        (1, 7)
    );
}

#[tokio::test]
async fn start_once_is_safe_to_repeat_after_a_lost_reply() {
    let server = Server::start();
    let proxy = Proxy::to(&server);
    let db = proxy.connect().await;
    db.start(One { n: 0 }).await.unwrap();
    proxy.lose_next_reply();
    assert!(matches!(
        db.start_once("key", One { n: 1 }).await,
        Err(Error::Indeterminate { .. })
    ));
    let run = db.start_once("key", One { n: 2 }).await.unwrap();
    assert_eq!(
        (
            run.input().await.unwrap().n,
            db.runs::<One>().count().await.unwrap()
        ),
        (1, 2)
    );
}

#[tokio::test]
async fn a_full_server_refuses_starts_but_finishes_and_deletes_runs() {
    let server = Server::start();
    let (db, stage) = (server.connect().await, Stage::default());
    let run = db.start(Diamond { n: 1 }).await.unwrap();
    let used: u64 = server.info("used_memory").unwrap();
    server.run::<()>(&[
        "CONFIG",
        "SET",
        "maxmemory",
        &(used + 2_000_000).to_string(),
    ]);
    let error = db
        .start_many((0..50_000).map(|n| One { n }))
        .await
        .unwrap_err();
    let Error::PartlyStarted { runs, source, .. } = &error else {
        panic!("{error}")
    };
    assert!(matches!(source.downcast_ref(), Some(Error::Full { .. })));
    let started = runs.iter().flatten().count() as u64;
    assert_eq!(
        (runs.len(), db.runs::<One>().count().await.unwrap()),
        (50_000, started)
    );

    server.run::<()>(&["CONFIG", "SET", "maxmemory", "1"]);
    let keys = server.keys("*");
    assert!(matches!(
        db.start(One { n: 0 }).await,
        Err(Error::Full { .. })
    ));
    assert_eq!(server.keys("*"), keys);
    stage.drain::<Diamond>(&db).await;
    finished(&run).await;
    run.delete().await.unwrap();
}

#[tokio::test]
async fn a_server_that_may_evict_runs_is_refused() {
    let server = Server::with_args(&["--maxmemory", "100mb", "--maxmemory-policy", "allkeys-lru"]);
    let db = server.connect().await;
    assert!(matches!(
        db.start(One { n: 0 }).await,
        Err(Error::Evictable { .. })
    ));
    let worker = Stage::default().worker::<One>(&db);
    assert!(matches!(
        worker.run_until_idle().await,
        Err(Error::Evictable { .. })
    ));
    assert_eq!(server.keys("*"), [""; 0]);
}

#[tokio::test]
async fn a_worker_and_a_client_go_on_after_the_server_loses_everything() {
    let server = Server::start();
    let (db, stage) = (server.connect().await, Stage::default());
    let worker = serve(stage.worker::<One>(&db).lease(Duration::from_millis(300)));
    finished(&db.start(One { n: 0 }).await.unwrap()).await;
    server.run::<()>(&["FLUSHALL"]);
    eventually("the workflow is listed again", async || {
        db.workflows().list().await.unwrap().len() == 1
    })
    .await;
    finished(&db.start(One { n: 1 }).await.unwrap()).await;
    worker.shut_down().await;
}

#[tokio::test]
async fn a_user_who_may_not_publish_or_subscribe_still_finishes_runs() {
    let (server, stage) = (Server::start(), Stage::default());
    server.run::<()>(&[
        "ACL",
        "SETUSER",
        "mute",
        "on",
        ">secret",
        "~orm:*",
        "+@all",
        "resetchannels",
    ]);
    let db = server
        .builder()
        .login("mute", "secret")
        .connect()
        .await
        .unwrap();
    let worker = serve(
        stage
            .worker::<Diamond>(&db)
            .lease(Duration::from_millis(300)),
    );
    eventually("the worker is there", async || {
        !db.workflows().workers().await.unwrap().is_empty()
    })
    .await;
    // A short time-out makes `wait` look more often.
    let hasty = server
        .builder()
        .login("mute", "secret")
        .timeout(Duration::from_millis(600));
    let run = db.prepare(Diamond { n: 1 }).await.unwrap();
    let awaited = hasty
        .connect()
        .await
        .unwrap()
        .run::<Diamond>(run.id())
        .await
        .unwrap();
    let writes = server.sent("hset");
    tokio::join!(finished(&awaited), async {
        eventually("it is watched", async || server.sent("hset") > writes).await;
        run.start().await.unwrap();
    });
    worker.shut_down().await;
}

workflow! {
    Heavy with s: Stage;
    run Act(s.clone(), "item", 0) as items for _ in std::iter::repeat(to_raw_value(&"x".repeat(1 << 19))?);
}

#[tokio::test]
async fn a_fan_out_of_too_many_bytes_fails_before_any_is_stored() {
    let (server, stage) = (Server::start(), Stage::default());
    let db = server.connect().await;
    let run = db.start(Heavy).await.unwrap();
    stage.drain::<Heavy>(&db).await;
    assert!(error_of(&end(&run).await, "items").contains("in bytes, is too large"));
    assert_eq!(server.keys("*:items:*"), [""; 0]);
}

#[tokio::test]
async fn a_queue_that_someone_deleted_does_not_keep_a_worker_busy() {
    let (server, stage) = (Server::start(), Stage::default());
    let db = server.connect().await;
    let run = db.start(One { n: 0 }).await.unwrap();
    server.run::<()>(&["DEL", &server.keys("*:lane:r*")[0]]);
    stage.drain::<One>(&db).await;
    run.stop().await.unwrap();
    run.resume().await.unwrap();
    stage.drain::<One>(&db).await;
    finished(&run).await;
}

#[tokio::test]
async fn a_call_that_an_outage_left_half_done_is_an_ordinary_failure() {
    workflow! { Once with s: Stage; #[job(retries = 0)] run Act(s.clone(), "only", 0) as only; }
    let (server, stage) = (Server::start(), Stage::default());
    let (proxy, db) = (Proxy::to(&server), server.connect().await);
    let faulty = proxy.connect().await;
    faulty.start(One { n: 0 }).await.unwrap();
    proxy.cut_after(100_000);
    let starts = faulty.start_many((0..10_000).map(|n| One { n }));
    let error = starts.await.unwrap_err();
    assert!(matches!(error, Error::PartlyStarted { .. }), "{error}");
    let log = stage.clone();
    stage.on("only", move |_, n| {
        let result = (log.count("only") > 1).then_some(n);
        Box::pin(std::future::ready(result.ok_or(error.clone().into())))
    });
    let run = db.start(Once).await.unwrap();
    stage.drain::<Once>(&db).await;
    assert_eq!(
        (end(&run).await.status, stage.count("only")),
        (RunStatus::Failed, 1)
    );
}

#[tokio::test]
async fn a_dropped_job_does_not_go_on_trying_to_store_its_total() {
    let (server, stage) = (Server::start(), Stage::default());
    let (proxy, db) = (
        std::sync::Arc::new(Proxy::to(&server)),
        server.connect().await,
    );
    let (faulty, alive) = (proxy.clone(), tokio::runtime::Handle::current().metrics());
    stage.on("only", move |cx, _| {
        faulty.refuse();
        cx.total_steps(3);
        Box::pin(std::future::pending())
    });
    db.start(One { n: 0 }).await.unwrap();
    let before = alive.num_alive_tasks();
    let cut_off = proxy.builder().timeout(Duration::from_millis(500));
    let worker = stage.worker::<One>(&cut_off.connect().await.unwrap());
    let shutdown = stage.began("only", 1);
    let _ = worker.grace(Duration::ZERO).run_until(shutdown).await;
    eventually("its tasks end", async || alive.num_alive_tasks() <= before).await;
}

#[tokio::test]
async fn a_call_that_was_dropped_is_not_sent_when_the_server_is_back() {
    let server = Server::start();
    let proxy = Proxy::to(&server);
    let db = proxy.builder().timeout(Duration::from_secs(1));
    let db = db.connect().await.unwrap();
    let runs = db.start_many([One { n: 0 }, One { n: 1 }]).await.unwrap();
    runs[1].stop().await.unwrap();
    proxy.stall();
    let calls = async {
        tokio::join!(
            db.start(One { n: 2 }),
            db.start_many([One { n: 3 }]),
            runs[0].stop(),
            runs[0].delete(),
            runs[1].resume(),
            runs[1].expire(Duration::ZERO),
        )
    };
    let dropped = tokio::time::timeout(Duration::from_millis(50), calls);
    dropped.await.unwrap_err();
    proxy.refuse();
    eventually("the connection is lost", async || {
        runs[0].status().await.is_err()
    })
    .await;
    proxy.heal();
    let later = async || db.prepare(One { n: 4 }).await.is_ok();
    eventually("a later write is acknowledged", later).await;
    let counts = db.workflows().get("One").await.unwrap().runs;
    assert_eq!((counts.running, counts.stopped), (1, 1));
    assert_eq!(runs[0].status().await.unwrap(), RunStatus::Running);
}
