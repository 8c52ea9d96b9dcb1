//! Many workers, many waiters, large values, and outages that only a job meets.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use redis_orm::prelude::*;
use testkit::{Proxy, Server, eventually};

use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn one_new_job_wakes_about_one_of_many_idle_workers() {
    let (server, stage) = (Server::start(), Stage::default());
    let db = one_partition(&server).await;
    let workers = [(); 30].map(|()| serve(stage.worker::<One>(&db)));
    // A machine that stalls lets more workers come, so ten cheap jobs in a row are the proof.
    eventually("ten jobs take few calls", async || {
        let (before, began) = (server.sent("evalsha"), stage.count("only"));
        for n in 1..=10 {
            db.start(One { n: 0 }).await.unwrap();
            stage.began("only", began + n).await;
        }
        db.workflows().workers().await.unwrap().len() == 30 && server.sent("evalsha") - before < 80
    })
    .await;
    join_all(workers.map(Serving::shut_down)).await;
}

#[tokio::test]
async fn a_job_whose_time_has_come_wakes_about_one_worker() {
    let (server, stage) = (Server::start(), Stage::default());
    let db = one_partition(&server).await;
    let workers = [(); 30].map(|()| serve(stage.worker::<One>(&db)));
    // The lane is never empty, so the others must hear that its first entry has gone.
    let later = Duration::from_secs(3600);
    db.start(One { n: 0 }).after(later).await.unwrap();
    eventually("ten jobs take few calls", async || {
        let (before, began) = (server.sent("evalsha"), stage.count("only"));
        for n in 1..=10 {
            let soon = Duration::from_millis(50);
            db.start(One { n: 0 }).after(soon).await.unwrap();
            stage.began("only", began + n).await;
        }
        db.workflows().workers().await.unwrap().len() == 30 && server.sent("evalsha") - before < 80
    })
    .await;
    join_all(workers.map(Serving::shut_down)).await;
}

#[tokio::test]
async fn a_worker_reads_each_runs_large_input_about_once() {
    workflow! {
        Wide(text: String) with s: Stage;
        run Act(s.clone(), "first", text.len() as u64) as first;
        run Act(s.clone(), "item", n + text.len() as u64) as items after first for n in 0..10;
        run Act(s.clone(), "last", text.len() as u64) as last after items;
    }
    let (server, stage) = (Server::start(), Stage::default());
    let db = one_partition(&server).await;
    db.start_many((0..50).map(|_| Wide {
        text: "x".repeat(50_000),
    }))
    .await
    .unwrap();
    let sent = || server.info::<usize>("total_net_output_bytes").unwrap();
    let before = sent();
    drain(stage.worker::<Wide>(&db).concurrency(4)).await;
    assert!(sent() - before < 2 * 50 * 50_000, "{}", sent() - before);
    finished_runs(&db, 50).await;
}

#[tokio::test]
async fn thousands_of_waiting_callers_poll_only_a_few_hundred_times_a_second() {
    let server = Server::start();
    let db = server
        .builder()
        .timeout(Duration::from_secs(2))
        .connect()
        .await
        .unwrap();
    let runs = db.start_many((0..3000).map(|n| One { n })).await.unwrap();
    let before = server.sent("evalsha");
    let waits: Vec<_> = runs
        .into_iter()
        .map(|run| tokio::spawn(async move { run.wait().await }))
        .collect();
    eventually("all are waiting", async || {
        server.sent("evalsha") >= before + 3000
    })
    .await;
    let (before, started) = (server.sent("evalsha"), Instant::now());
    // Only the passing of time can show what happens in it.
    tokio::time::sleep(Duration::from_secs(2)).await;
    let calls = server.sent("evalsha") - before;
    assert!(
        calls < 500 * started.elapsed().as_secs() as usize,
        "{calls}"
    );
    db.runs::<One>().stop().await.unwrap();
    for wait in waits {
        assert_eq!(wait.await.unwrap().unwrap().status, RunStatus::Stopped);
    }
}

#[tokio::test]
async fn a_job_that_keeps_meeting_an_outage_while_its_worker_does_not_spends_attempts() {
    let (server, stage) = (Server::start(), Stage::default());
    let (db, proxy) = (server.connect().await, Proxy::to(&server));
    let cut_off = proxy
        .builder()
        .timeout(Duration::from_millis(200))
        .connect()
        .await
        .unwrap();
    proxy.refuse();
    stage.on("only", move |_, _| {
        let db = cut_off.clone();
        Box::pin(async move { Ok(db.runs::<One>().count().await?) })
    });
    let run = db.start(One { n: 0 }).await.unwrap();
    stage.drain::<One>(&db).await;
    let monitor = end(&run).await;
    assert_eq!(
        (
            monitor.status,
            monitor.jobs[0].attempts,
            stage.count("only")
        ),
        (RunStatus::Failed, 4, 14)
    );
}

#[tokio::test]
async fn a_refused_reconnect_costs_a_job_no_attempt() {
    workflow! { Once with s: Stage; #[job(retries = 0)] run Act(s.clone(), "only", 0) as only; }
    let (server, stage) = (Arc::new(Server::start()), Stage::default());
    server.run::<()>(&[
        "ACL", "SETUSER", "app", "on", ">secret", "~*", "&*", "+@all",
    ]);
    let db = server
        .builder()
        .login("app", "secret")
        .timeout(Duration::from_secs(1));
    let db = db.connect().await.unwrap();
    let (faulty, log) = (server.clone(), stage.clone());
    stage.on("only", move |cx, _| {
        let (server, is_first) = (faulty.clone(), log.count("only") == 1);
        Box::pin(async move {
            if !is_first {
                return Ok(1);
            }
            server.run::<()>(&["ACL", "SETUSER", "app", "off"]);
            server.run::<()>(&["CLIENT", "KILL", "USER", "app"]);
            // The first call may meet the closed connection, and the second meets the refusal.
            let _ = cx.db().runs::<Once>().count().await;
            let refused = cx.db().runs::<Once>().count().await;
            server.run::<()>(&["ACL", "SETUSER", "app", "on"]);
            Ok(refused?)
        })
    });
    let id = db.start(Once).await.unwrap().id();
    stage.drain::<Once>(&db).await;
    let run = server.connect().await.run::<Once>(id).await.unwrap();
    assert_eq!(
        (finished(&run).await.jobs[0].attempts, stage.count("only")),
        (1, 2)
    );
}
