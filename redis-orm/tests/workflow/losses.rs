//! Acknowledged writes that a fail-over loses, and outages that touch only some of a worker's calls.

use std::sync::Arc;
use std::time::Duration;

use redis_orm::prelude::*;
use testkit::{PATIENCE, Proxy, Server, eventually};

use crate::crashes::LEASE;
use crate::support::*;

/// Too long for a takeover to mend anything.
const LONG_LEASE: Duration = Duration::from_secs(3600);

/// Copies every key, as a replica that hears no more.
fn replicate(server: &Server) {
    let copy = "for _, key in ipairs(redis.call('KEYS', '*')) do redis.call('COPY', key, key, 'DB', 1) end";
    server.run::<()>(&["EVAL", copy, "0"]);
}

/// Loses every write since [`replicate`].
fn fail_over(server: &Server) {
    server.run::<()>(&["SWAPDB", "0", "1"]);
}

#[tokio::test]
async fn a_job_whose_result_is_lost_runs_again_when_its_neighbour_ends_their_lease() {
    let (server, stage) = (Server::start(), Stage::default());
    let (db, left, right) = (
        server.connect().await,
        stage.gate("left"),
        stage.gate("right"),
    );
    let run = db.start(Diamond { n: 1 }).await.unwrap();
    let worker = serve(stage.worker::<Diamond>(&db).lease(LONG_LEASE));
    stage.began("right", 1).await;
    replicate(&server);
    left.open();
    let recorded = async || run.output(Diamond::LEFT).await.unwrap().is_some();
    eventually("the first result is recorded", recorded).await;
    fail_over(&server);
    right.open();
    assert_eq!(finished(&run).await.jobs[0].attempts, 1);
    assert_eq!((stage.count("left"), stage.count("right")), (2, 1));
    worker.shut_down().await;
    assert_eq!(server.keys("*:claims"), [""; 0]);
}

workflow! {
    /// Each item takes a call of its own to store.
    Bulky with s: Stage;
    #[job(retries = 0)]
    run Act(s.clone(), "item", text.len() as u64) as items for text in vec!["x".repeat(600_000); 6];
}

async fn lose_items_up_to(last_lost: &'static str) {
    let (server, stage) = (Arc::new(Server::start()), Stage::default());
    let (proxy, db) = (Proxy::to(&server), one_partition(&server).await);
    let run = db.start(Bulky).await.unwrap();
    let stored = |item| {
        let (server, id) = (server.clone(), run.id());
        move || server.run::<bool>(&["HEXISTS", &format!("orm:{{w:0}}:run:{id}:items:0"), item])
    };
    let faulty = proxy.builder().timeout(PATIENCE).connect().await.unwrap();
    proxy.stall_when(stored("v0"));
    let worker = serve(stage.worker::<Bulky>(&faulty).lease(LONG_LEASE));
    eventually("the first item is stored", async || proxy.is_stalled()).await;
    replicate(&server);
    proxy.stall_when(stored(last_lost));
    eventually("more items are stored", async || proxy.is_stalled()).await;
    fail_over(&server);
    assert!(!stored("v1")());
    proxy.heal();
    finished(&run).await;
    let lengths = run.output(Bulky::ITEMS).await.unwrap();
    assert_eq!(lengths, Some(vec![600_000; 6]));
    worker.shut_down().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_fan_out_that_loses_some_items_stores_them_again() {
    // The loss comes between two calls that store items, or after the last.
    tokio::join!(lose_items_up_to("v2"), lose_items_up_to("v5"));
}

#[tokio::test]
async fn storing_items_does_not_count_towards_a_time_out() {
    workflow! {
        Brisk with s: Stage;
        #[job(retries = 20, timeout = "300ms")]
        run Act(s.clone(), "item", n) as items for n in 0..3;
    }
    let (server, stage) = (Arc::new(Server::start()), Stage::default());
    let (proxy, db) = (Proxy::to(&server), one_partition(&server).await);
    let run = db.start(Brisk).await.unwrap();
    let faulty = proxy.builder().timeout(PATIENCE).connect().await.unwrap();
    let watched = server.clone();
    proxy.stall_when(move || !watched.keys("*:items:*").is_empty());
    let worker = serve(stage.worker::<Brisk>(&faulty).skip_delays());
    eventually("the items are stored", async || proxy.is_stalled()).await;
    tokio::time::sleep(Duration::from_millis(500)).await;
    proxy.heal();
    assert_eq!(finished(&run).await.jobs[0].attempts, 1);
    worker.shut_down().await;
}

#[tokio::test]
async fn items_that_someone_deleted_fail_and_hold_up_no_other_run() {
    let (server, stage) = (Server::start(), Stage::default());
    let db = one_partition(&server).await;
    stage.fail("item");
    let run = db.start(Fan { width: 2 }).await.unwrap();
    stage.drain::<Fan>(&db).await;
    server.run::<()>(&["HDEL", &server.keys("*:items:*")[0], "v0"]);
    stage.mend("item");
    run.resume().await.unwrap();
    let other = db.start(Fan { width: 2 }).await.unwrap();
    stage.drain::<Fan>(&db).await;
    assert_eq!(end(&run).await.jobs[0].failures, 1);
    finished(&other).await;
}

#[tokio::test]
async fn steps_after_a_lost_checkpoint_are_still_recorded() {
    let (server, stage) = (Arc::new(Server::start()), Stage::default());
    let (db, faulty) = (server.connect().await, server.clone());
    stage.on("only", move |cx, _| {
        let server = faulty.clone();
        Box::pin(async move {
            replicate(&server);
            cx.total_steps(5);
            let work = async |n| match n {
                1 => {
                    fail_over(&server);
                    Ok(())
                }
                3 => Err(Recoverable(n).into()),
                _ => Ok(()),
            };
            cx.track_each("steps", 0..5, |n| *n, work).await.map(|()| 0)
        })
    });
    let run = db.start(One { n: 0 }).await.unwrap();
    stage.drain::<One>(&db).await;
    let job = &finished(&run).await.jobs[0];
    assert_eq!((job.total, job.successes, job.failures), (Some(5), 3, 1));
    assert_eq!(run.occurrences("only", 0..9).await.unwrap().len(), 1);
}

/// A run whose job is held by a worker that has been cut off.
async fn orphan(server: &Server, db: &Db) -> (Run<One>, Proxy, Serving) {
    let (proxy, stage) = (Proxy::to(server), Stage::default());
    stage.on("only", |_, _| Box::pin(std::future::pending()));
    let run = db.start(One { n: 0 }).await.unwrap();
    let worker = stage.worker::<One>(&proxy.connect().await);
    let worker = serve(worker.lease(LEASE).grace(Duration::ZERO));
    stage.began("only", 1).await;
    proxy.refuse();
    (run, proxy, worker)
}

#[tokio::test]
async fn a_failing_partition_does_not_stop_takeovers_in_another() {
    let server = Server::start();
    let db = server.builder().run_partitions(2).connect().await.unwrap();
    let (run, _proxy, _cut_off) = orphan(&server, &db).await;
    let other = server.keys("orm:{w:0}:run:*").len();
    // The successor may register its graph in the other partition, but not look at the lanes there.
    let own = format!("~orm:{{w:{}}}*", 1 - other);
    let rules = [
        "on",
        ">secret",
        "&*",
        "+@all",
        "~orm:{w}*",
        "~orm:{w:?}",
        "~orm:{trial}*",
        &own,
    ];
    server.run::<()>(&[&["ACL", "SETUSER", "partial"][..], &rules].concat());
    let partial = server.builder().login("partial", "secret");
    let successor = Stage::default().worker::<One>(&partial.connect().await.unwrap());
    let _successor = serve(successor.lease(LEASE));
    finished(&run).await;
}

#[tokio::test]
async fn a_run_whose_only_worker_died_says_that_it_waits_for_one() {
    let server = Server::start();
    let (run, _proxy, _cut_off) = orphan(&server, &server.connect().await).await;
    eventually("the monitor names the worker", async || {
        let reason = run.monitor().await.unwrap().waiting_for;
        reason.as_deref() == Some("a worker for One on the queue `default`")
    })
    .await;
}

workflow! {
    /// A busy machine may time out one attempt. A wait that counted would time out all of them.
    Persistent with s: Stage;
    #[job(retries = 4, timeout = "400ms")]
    run Act(s.clone(), "only", 0) as only;
}

#[tokio::test]
async fn waiting_to_store_progress_does_not_count_towards_a_time_out() {
    let cut_off = async |tracks: bool| {
        let (server, stage) = (Server::start(), Stage::default());
        let (proxy, db) = (Arc::new(Proxy::to(&server)), server.connect().await);
        let faulty = proxy.clone();
        stage.on("only", move |cx, _| {
            let proxy = faulty.clone();
            Box::pin(async move {
                proxy.refuse();
                tokio::spawn(async move {
                    tokio::time::sleep(Duration::from_millis(800)).await;
                    proxy.heal();
                });
                if tracks {
                    cx.track("step", async { Ok(()) }).await?;
                } else {
                    cx.total_steps(1);
                }
                Ok(0)
            })
        });
        let run = db.start(Persistent).await.unwrap();
        stage.drain::<Persistent>(&proxy.connect().await).await;
        finished(&run).await;
    };
    tokio::join!(cut_off(true), cut_off(false));
}

workflow! {
    Hurried with s: Stage;
    #[job(retries = 0, timeout = "400ms")]
    run Act(s.clone(), "only", 0) as only;
}

#[tokio::test]
async fn a_job_that_stops_polling_its_step_still_times_out() {
    let (server, stage) = (Server::start(), Stage::default());
    let db = server.connect().await;
    stage.on("only", |cx, _| {
        Box::pin(async move {
            let mut step = std::pin::pin!(cx.track("step", async { Ok(()) }));
            let _ = tokio::time::timeout(Duration::ZERO, &mut step).await;
            std::future::pending().await
        })
    });
    let run = db.start(Hurried).await.unwrap();
    stage.drain::<Hurried>(&db).await;
    assert_eq!(error_of(&end(&run).await, "only"), "timed out after 400ms");
}

#[tokio::test]
async fn a_fan_out_waits_for_a_full_server_with_no_attempt_spent() {
    let (server, stage) = (Server::start(), Stage::default());
    let db = server.connect().await;
    let run = db.start(Fan { width: 20 }).await.unwrap();
    server.run::<()>(&["CONFIG", "SET", "maxmemory", "1"]);
    let worker = serve(stage.worker::<Fan>(&db));
    eventually("the fan-out is put off", async || {
        !run.monitor().await.unwrap().jobs[0].errors.is_empty()
    })
    .await;
    assert_eq!(server.keys("*:items:*"), [""; 0]);
    server.run::<()>(&["CONFIG", "SET", "maxmemory", "0"]);
    assert_eq!(finished(&run).await.jobs[0].attempts, 1);
    worker.shut_down().await;
}

#[tokio::test]
async fn a_graph_that_a_later_release_stored_keeps_its_text_and_fingerprint() {
    let (server, stage) = (Server::start(), Stage::default());
    let db = one_partition(&server).await;
    let worker = serve(stage.worker::<One>(&db));
    finished(&db.start(One { n: 0 }).await.unwrap()).await;
    let graph: String = server.run(&["HGET", "orm:{w}", "workflow:One"]);
    let later = graph.replace(r#""version":1"#, r#""version":2,"novelty":true"#);
    server.run::<()>(&["HSET", "orm:{w}", "workflow:One", &later]);
    let run = db
        .workflows()
        .start("One", r#"{"n":1}"#, None)
        .await
        .unwrap();
    let stored: Vec<Vec<u8>> = server.run(&["HVALS", "orm:{w:0}"]);
    assert!(stored.contains(&later.into_bytes()));
    let run = server
        .connect()
        .await
        .workflows()
        .run(run.id())
        .await
        .unwrap();
    eventually("the monitor gives the worker's reason", async || {
        let reason = run.monitor().await.unwrap().waiting_for;
        reason.is_some_and(|reason| reason.contains("the run has version 2"))
    })
    .await;
    worker.shut_down().await;
}

#[tokio::test]
async fn a_failed_fan_out_has_the_error_of_its_first_failed_item() {
    let (server, stage) = (Server::start(), Stage::default());
    let db = server.connect().await;
    stage.on("item", |_, n| {
        Box::pin(async move {
            anyhow::ensure!(n < 2, "{n} is too large");
            Ok(n)
        })
    });
    let run = db.start(Fan { width: 12 }).await.unwrap();
    stage.drain::<Fan>(&db).await;
    let monitor = end(&run).await;
    assert_eq!(error_of(&monitor, "items"), "item 2: 2 is too large");
    assert!(monitor.to_string().contains("10 failed: item 2: 2 is too"));
}

#[tokio::test]
async fn a_worker_that_starts_as_an_outage_ends_lets_the_others_renew_their_leases() {
    let (server, stage) = (Server::start(), Stage::default());
    let (db, gate) = (one_partition(&server).await, stage.gate("only"));
    let run = db.start(One { n: 0 }).await.unwrap();
    let patient = server.builder().timeout(PATIENCE).connect().await.unwrap();
    let holder = serve(stage.worker::<One>(&patient).lease(LONG_LEASE));
    stage.began("only", 1).await;
    // The lease lapses, as it does while the server is away.
    let leases = server.keys("*:lane:h*").remove(0);
    let [lease]: [String; 1] = server.run(&["ZRANGE", &leases, "0", "-1"]);
    server.run::<()>(&["ZADD", &leases, "1", &lease]);

    let newcomer = serve(stage.worker::<Fan>(&patient).lease(LONG_LEASE));
    finished(&db.start(Fan { width: 1 }).await.unwrap()).await;
    newcomer.shut_down().await;
    gate.open();
    assert!(finished(&run).await.jobs[0].errors.is_empty());
    holder.shut_down().await;
}
