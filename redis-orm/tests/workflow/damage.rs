//! Keys that someone else has changed. A damaged run fails alone, and no script stops halfway.

use redis_orm::prelude::*;
use testkit::{Server, eventually};

use crate::support::*;

workflow! {
    Chain with s: Stage;
    link User(1);
    run Act(s.clone(), "first", 0) as first;
    #[job(queue = "later")]
    run Act(s.clone(), "second", 0) as second after first;
}

fn key_of<W>(run: &Run<W>) -> String {
    format!("orm:{{w:0}}:run:{}", run.id())
}

/// Three runs are claimed and reported together, and the middle one is damaged while its job runs.
async fn spares_the_neighbours(damage: impl Fn(&Server, &str)) {
    let (server, stage) = (Server::start(), Stage::default());
    let (db, gate) = (one_partition(&server).await, stage.gate("first"));
    let runs = db.start_many([Chain, Chain, Chain]).await.unwrap();
    let worker = serve(stage.worker::<Chain>(&db));
    stage.began("first", 3).await;
    damage(&server, &key_of(&runs[1]));
    gate.open();
    finished(&runs[0]).await;
    finished(&runs[2]).await;
    assert!(runs[1].monitor().await.is_err());
    finished(&db.start(Chain).await.unwrap()).await;
    worker.shut_down().await;
}

#[tokio::test]
async fn a_run_whose_key_has_the_wrong_type_does_not_tear_its_neighbours() {
    spares_the_neighbours(|server, key| server.run(&["SET", key, "text"])).await;
}

#[tokio::test]
async fn a_run_whose_header_is_damaged_does_not_tear_its_neighbours() {
    spares_the_neighbours(|server, key| server.run(&["HSET", key, "h", &"?".repeat(25)])).await;
}

#[tokio::test]
async fn a_damaged_run_at_the_head_of_a_queue_holds_up_no_other() {
    let (server, stage) = (Server::start(), Stage::default());
    let db = one_partition(&server).await;
    let runs = (0..4).map(|n| One { n });
    let runs = db.start_many(runs).await.unwrap();
    server.run::<()>(&["SET", &key_of(&runs[0]), "text"]);
    server.run::<()>(&["HSET", &key_of(&runs[2]), "0", "?"]);
    stage.drain::<One>(&db).await;
    finished(&runs[1]).await;
    finished(&runs[3]).await;
    assert_eq!(server.run::<String>(&["GET", &key_of(&runs[0])]), "text");
}

#[tokio::test]
async fn a_value_in_the_place_of_a_queue_or_an_index_is_moved_aside() {
    let (server, stage) = (Server::start(), Stage::default());
    let db = one_partition(&server).await;
    db.start(Chain).await.unwrap().delete().await.unwrap();
    let fields: Vec<String> = server.run(&["HKEYS", "orm:{w:0}"]);
    let graph = fields.iter().find_map(|field| field.strip_prefix("graph:"));
    let lanes = ["default", "later"].map(|queue| format!("lane:r{}{queue}", graph.unwrap()));
    let others = ["runs:Chain:r", "runs:Chain:d:User:1", "claims", "once"];
    let keys = lanes.iter().map(String::as_str).chain(others);
    let keys: Vec<_> = keys.map(|key| format!("orm:{{w:0}}:{key}")).collect();
    for key in &keys {
        server.run::<()>(&["SET", key, "text"]);
    }
    let run = db.start_once("key", Chain).await.unwrap();
    drain(stage.worker::<Chain>(&db).queues(["default"])).await;
    stage.drain::<Chain>(&db).await;
    finished(&run).await;
    assert_eq!(db.runs::<Chain>().link("User", 1).count().await.unwrap(), 1);
    for key in &keys {
        let kept: String = server.run(&["GET", &format!("{key}:foreign")]);
        assert_eq!(kept, "text");
    }
}

#[tokio::test]
async fn resuming_a_damaged_run_changes_nothing() {
    let (server, stage) = (Server::start(), Stage::default());
    let db = one_partition(&server).await;
    workflow! {
        Tidied with s: Stage;
        finally run Act(s.clone(), "tidy", 0) as tidy;
        run Act(s.clone(), "work", 0) as work;
    }
    stage.fail("work");
    let run = db.start(Tidied).await.unwrap();
    stage.drain::<Tidied>(&db).await;
    server.run::<()>(&["HSET", &key_of(&run), "1", "?"]);
    let stored = || server.run::<Vec<u8>>(&["DUMP", &key_of(&run)]);
    let before = stored();
    run.resume().await.unwrap_err();
    assert_eq!(stored(), before);
}

#[tokio::test]
async fn a_user_who_may_not_read_the_clock_stores_nothing() {
    let server = Server::start();
    let rules = ["on", ">secret", "~*", "&*", "+@all", "-time"];
    server.run::<()>(&[&["ACL", "SETUSER", "timeless"][..], &rules].concat());
    let run = server.connect().await.start(One { n: 0 }).await.unwrap();
    let keys = server.keys("*");
    let refused = async {
        let db = server.builder().login("timeless", "secret");
        db.connect().await?.start(One { n: 1 }).await
    };
    refused.await.unwrap_err();
    assert_eq!(server.keys("*"), keys);
    assert_eq!(run.status().await.unwrap(), RunStatus::Running);
}

#[tokio::test]
async fn a_job_whose_stored_errors_are_damaged_still_fails() {
    let (server, stage) = (Server::start(), Stage::default());
    let db = one_partition(&server).await;
    stage.fail("only");
    let run = db.start(One { n: 0 }).await.unwrap();
    server.run::<()>(&["HSET", &key_of(&run), "e0", "{"]);
    let worker = serve(stage.worker::<One>(&db).skip_delays());
    eventually("it fails", async || {
        run.status().await.unwrap() == RunStatus::Failed
    })
    .await;
    assert_eq!(error_of(&end(&run).await, "only"), "only broke");
    worker.shut_down().await;
}
