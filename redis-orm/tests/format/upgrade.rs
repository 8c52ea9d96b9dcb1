//! Upgrading the runs of format 1.

use std::pin::pin;

use futures_util::FutureExt;
use futures_util::future::try_join_all;
use redis_orm::{Db, Error};
use testkit::{Proxy, Server};

use crate::{dump, runs};

/// A server with the runs of format 1, under the tag that starts with `tag`. No key or value of them
/// names its own scope, so this is just what that release stored in one.
fn server_with(tag: &str) -> Server {
    let lines = include_str!("format-1.txt")
        .lines()
        .filter(|line| line.contains(" orm:{w"));
    let lines: Vec<_> = lines
        .map(|line| line.replacen(" orm:{w", &format!(" orm:{{{tag}"), 1))
        .collect();
    let server = Server::start();
    dump::load(&server, &lines.join("\n"));
    server
}

async fn open(db: &Db) -> redis_orm::Result<usize> {
    Ok(db.workflows().list().await?.len())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_scopes_runs_are_moved_once_by_programs_that_race_and_finish() {
    let server = server_with("/acme/eu:w");
    let scope = async || server.connect().await.scope("acme").scope("eu");
    // The root has fewer partitions than the scope had.
    let root = server.builder().run_partitions(3).connect().await.unwrap();
    root.workflows().pause("unused").await.unwrap();
    let scopes = [scope().await, scope().await, scope().await];
    assert_eq!(try_join_all(scopes.iter().map(open)).await.unwrap(), [1; 3]);
    assert_eq!(server.keys("orm:{/acme/eu:w:*"), [""; 0]);
    runs::verify(&scopes[0]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_upgrade_that_is_cut_off_is_finished_by_the_next_program() {
    for calls in [1, 10, 18, 30, 60, 75] {
        let server = server_with("/acme:w");
        let proxy = Proxy::to(&server);
        let db = proxy.connect().await.scope("acme");
        let (before, mut opening) = (server.sent("evalsha"), pin!(open(&db)));
        while server.sent("evalsha") < before + calls && opening.as_mut().now_or_never().is_none() {
            tokio::task::yield_now().await;
        }
        proxy.refuse();
        runs::verify(&server.connect().await.scope("acme")).await;
    }
}

#[tokio::test]
async fn a_worker_for_all_scopes_upgrades_those_that_no_one_has_opened() {
    let server = server_with("/acme:w");
    let db = server.connect().await;
    runs::finish_in_scopes(&db).await;
    let counts = db.scope("acme").workflows().get("saga").await.unwrap().runs;
    assert_eq!((counts.running, counts.finished), (0, 4));
}

#[tokio::test]
async fn nothing_is_upgraded_while_a_worker_of_format_one_is_alive() {
    for (tag, scope) in [("w", None), ("/acme:w", Some("acme"))] {
        let server = server_with(tag);
        let db = server.connect().await;
        let db = scope.map_or(db.clone(), |scope| db.scope(scope));
        let (catalogue, workers) = (
            format!("orm:{{{tag}}}"),
            format!("orm:{{{tag}}}:workers:until"),
        );
        server.run::<()>(&["ZADD", &workers, "1e15", "old"]);
        let before = dump::save(&server).len();
        let error = open(&db).await.unwrap_err();
        assert!(
            matches!(error, Error::Refused { .. }) && error.to_string().contains("0.1"),
            "{error}"
        );
        assert_eq!(dump::save(&server).len(), before);
        assert_eq!(
            server.run::<String>(&["HGET", &catalogue, "layout"]),
            "1/16"
        );

        server.run::<()>(&["ZREM", &workers, "old"]);
        open(&db).await.unwrap();
        for key in server.keys("*}") {
            assert_eq!(server.run::<String>(&["HGET", &key, "layout"]), "2/16");
        }
    }
}

#[tokio::test]
async fn an_upgrade_that_is_made_again_queues_each_task_once() {
    let server = server_with("/acme:w");
    let queued = || {
        let lanes = server.keys("*:lane:*");
        let lengths = lanes.iter().map(|lane| server.try_run(&["LLEN", lane]));
        lengths.filter_map(Result::<usize, _>::ok).sum::<usize>()
    };
    let before = queued();
    // This leaves what a program does that has copied every key, and died before it ended the copying.
    server.run::<()>(&["ACL", "SETUSER", "default", "-unlink"]);
    open(&server.connect().await.scope("acme"))
        .await
        .unwrap_err();
    for stem in server.keys("orm:{w:*}/acme") {
        server.run::<()>(&["HDEL", &stem, "upgraded"]);
    }
    server.run::<()>(&["ACL", "SETUSER", "default", "+unlink"]);
    open(&server.connect().await.scope("acme")).await.unwrap();
    assert!(before > 0);
    assert_eq!(queued(), before);
}

#[tokio::test]
async fn an_upgrade_goes_on_when_its_caller_gives_up() {
    let server = server_with("/acme:w");
    let db = server.connect().await.scope("acme");
    let layout = || server.run::<String>(&["HGET", "orm:{/acme:w}", "layout"]);
    let has_begun = async {
        while layout() == "1/16" {
            tokio::task::yield_now().await;
        }
    };
    tokio::select! {
        _ = open(&db) => panic!("it ended before it was dropped"),
        () = testkit::within("it begins", has_begun) => {}
    }
    testkit::eventually("it ends", async || layout() == "2/16").await;
}

#[tokio::test]
async fn the_root_is_left_alone_while_a_worker_of_format_one_serves_a_scope() {
    let server = server_with("w");
    server.run::<()>(&["HSET", "orm:{/zeta:w}", "layout", "1/16"]);
    server.run::<()>(&["ZADD", "orm:{/zeta:w}:workers:until", "1e15", "old"]);
    let error = open(&server.connect().await.scope("zeta"))
        .await
        .unwrap_err();
    assert!(matches!(error, Error::Refused { .. }), "{error}");
    assert_eq!(server.run::<String>(&["HGET", "orm:{w}", "layout"]), "1/16");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_program_that_ends_an_upgrade_does_not_copy_again_over_what_has_happened_since() {
    let server = server_with("/acme:w");
    // This user can copy the old keys, and cannot remove them.
    let rules = [
        "on",
        ">secret",
        "~*",
        "&*",
        "+@all",
        "-unlink",
        "(+unlink ~orm:{w*)",
    ];
    server.run::<()>(&[&["ACL", "SETUSER", "untidy"][..], &rules].concat());
    let first = server
        .builder()
        .login("untidy", "secret")
        .connect()
        .await
        .unwrap();
    open(&first.scope("acme")).await.unwrap_err();
    let copies = server.keys("orm:{w:*}/acme:run:*");
    for key in &copies {
        server.run::<()>(&["DEL", key]);
    }
    open(&server.connect().await.scope("acme")).await.unwrap();
    assert!(!copies.is_empty());
    assert_eq!(server.keys("*:run:*"), [""; 0]);
}
