//! What calls and workers ask of the server, by counting.

use std::time::Duration;

use redis_orm::prelude::*;
use testkit::{Proxy, Server, eventually};

use crate::support::*;

#[tokio::test]
async fn waiting_takes_one_round_trip_and_another_if_the_run_has_not_ended() {
    let server = Server::start();
    let (proxy, stage) = (Proxy::to(&server), Stage::default());
    let (db, direct) = (proxy.connect().await, server.connect().await);
    let run = db.start(One { n: 0 }).await.unwrap();
    stage.drain::<One>(&direct).await;
    finished(&run).await;
    let before = proxy.round_trips();
    finished(&run).await;
    assert_eq!(proxy.round_trips() - before, 1);

    let run = db.start(One { n: 1 }).await.unwrap();
    let elsewhere = direct.run::<One>(run.id()).await.unwrap();
    let (before, writes) = (proxy.round_trips(), server.sent("hset"));
    let started = std::time::Instant::now();
    tokio::join!(end(&run), async {
        eventually("it is watched", async || server.sent("hset") > writes).await;
        elsewhere.stop().await.unwrap();
    });
    // It also looks every two seconds.
    let polls = started.elapsed().as_secs() as usize / 2;
    assert!(proxy.round_trips() - before <= 2 + polls);
}

#[tokio::test]
async fn a_listing_takes_one_call_for_each_partition_and_each_run_shown() {
    let server = Server::start();
    let db = server.builder().run_partitions(4).connect().await.unwrap();
    db.start_many((0..500).map(|n| One { n })).await.unwrap();
    let runs = db.runs::<One>().limit(7);
    runs.page().await.unwrap();
    let before = server.sent("evalsha");
    assert_eq!(runs.count().await.unwrap(), 500);
    assert_eq!(server.sent("evalsha") - before, 4);
    assert_eq!(runs.page().await.unwrap().rows.len(), 7);
    assert_eq!(server.sent("evalsha") - before, 4 + 4 + 7);
}

#[tokio::test]
async fn a_busy_worker_that_may_not_subscribe_seldom_asks_again() {
    let (server, stage) = (Server::start(), Stage::default());
    let rules = ["on", ">secret", "~orm:*", "+@all", "resetchannels"];
    server.run::<()>(&[&["ACL", "SETUSER", "mute"][..], &rules].concat());
    let db = server.builder().login("mute", "secret");
    let db = db.connect().await.unwrap();
    db.start_many((0..300).map(|n| One { n })).await.unwrap();
    drain(stage.worker::<One>(&db).concurrency(1)).await;
    let asked = server.sent("subscribe");
    assert!((1..20).contains(&asked), "{asked}");
}

workflow! {
    Relay with s: Stage;
    run Act(s.clone(), "first", n) as first for n in 0..3;
    run Act(s.clone(), "base", 10) as base;
    run Act(s.clone(), "second", base + n) as second after [first, base] for n in first;
}

#[tokio::test]
async fn items_do_not_fetch_an_output_that_only_their_for_uses() {
    let (server, stage) = (Server::start(), Stage::default());
    let (db, _gate) = (server.connect().await, stage.gate("second"));
    let run = db.start(Relay).await.unwrap();
    let worker = serve(stage.worker::<Relay>(&db).grace(Duration::ZERO));
    stage.began("second", 1).await;
    worker.shut_down().await;
    server.run::<()>(&["DEL", &server.keys("*:items:0")[0]]);
    stage.mend("second");
    stage.drain::<Relay>(&db).await;
    finished(&run).await;
    let second = run.output(Relay::SECOND).await.unwrap();
    assert_eq!(second, Some(vec![10, 11, 12]));
}

#[tokio::test]
async fn dealing_items_does_not_read_their_list_again() {
    workflow! {
        Listed(ids: Vec<u64>) with s: Stage;
        run Act(s.clone(), "item", id) as items for id in ids;
    }
    let (server, stage) = (Server::start(), Stage::default());
    let db = server.connect().await;
    let ids = (0..50).collect();
    let run = db.start(Listed { ids }).await.unwrap();
    server.run::<()>(&["CONFIG", "SET", "slowlog-log-slower-than", "0"]);
    server.run::<()>(&["CONFIG", "SET", "slowlog-max-len", "100000"]);
    drain(stage.worker::<Listed>(&db).concurrency(1)).await;
    type Entry = (u64, u64, u64, Vec<Vec<u8>>, String, String);
    let log: Vec<Entry> = server.run(&["SLOWLOG", "GET", "-1"]);
    let reads_input =
        |entry: &&Entry| entry.3[0] == b"HMGET" && entry.3.iter().any(|word| word == b"i");
    assert_eq!(log.iter().filter(reads_input).count(), 1);
    finished(&run).await;
}

#[tokio::test]
async fn each_call_takes_a_fixed_number_of_round_trips() {
    let server = Server::start();
    let (proxy, stage) = (Proxy::to(&server), Stage::default());
    let (db, direct) = (proxy.connect().await, server.connect().await);
    let mut counts = Vec::new();
    // The first pass loads the scripts and the graph.
    for pass in 0..2 {
        counts.clear();
        let mut before = proxy.round_trips();
        let mut count = |call| {
            counts.push((
                call,
                proxy.round_trips() - std::mem::replace(&mut before, proxy.round_trips()),
            ))
        };
        let run = db.start(Diamond { n: 1 }).await.unwrap();
        count("start");
        db.start_once(pass, Diamond { n: 1 }).await.unwrap();
        count("start_once");
        db.start_many((0..50).map(|n| Diamond { n })).await.unwrap();
        count("start_many");
        run.stop().await.unwrap();
        count("stop");
        run.resume().await.unwrap();
        count("resume");
        stage.drain::<Diamond>(&direct).await;
        db.run::<Diamond>(run.id()).await.unwrap();
        count("run");
        run.status().await.unwrap();
        count("status");
        run.monitor().await.unwrap();
        count("monitor");
        run.output(Diamond::LAST).await.unwrap();
        count("output");
        run.delete().await.unwrap();
        count("delete");
    }
    assert!(counts.iter().all(|(_, trips)| *trips == 1), "{counts:?}");
}

#[tokio::test]
async fn a_worker_records_and_claims_in_batches_and_is_quiet_when_idle() {
    let server = Server::start();
    let (db, stage) = (server.connect().await, Stage::default());
    let scripts = || server.sent("evalsha");
    db.start_many((0..10_000).map(|n| One { n })).await.unwrap();
    let before = scripts();
    let worker = serve(stage.worker::<One>(&db).concurrency(100));
    stage.began("only", 10_000).await;
    assert!(scripts() - before < 5000, "{} calls", scripts() - before);
    finished_runs(&db, 10_000).await;

    // Only the passing of time can show that nothing happens in it.
    let (before, started) = (scripts(), std::time::Instant::now());
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert!(
        scripts() - before <= 20 * (1 + started.elapsed().as_secs() as usize),
        "{} calls",
        scripts() - before
    );
    worker.shut_down().await;
}
