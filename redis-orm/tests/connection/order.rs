//! A write never takes effect after a later one.

use std::time::Duration;

use futures_util::future::{join, join_all};
use redis_orm::Error;
use redis_orm::prelude::*;
use testkit::{Proxy, Server, eventually, within};

use crate::notes::{Note, note};

/// A table behind a proxy, on a server that has its scripts.
async fn behind_proxy(timeout: Duration) -> (Server, Proxy, Table<Note>) {
    let server = Server::start();
    let proxy = Proxy::to(&server);
    let db = proxy.builder().timeout(timeout).connect().await.unwrap();
    let notes = db.table::<Note>();
    write_until_ok(&notes, u32::MAX, 0).await;
    (server, proxy, notes)
}

async fn write_until_ok(notes: &Table<Note>, id: u32, version: u32) {
    let write = async || notes.upsert(note(id, version, 0)).await.is_ok();
    eventually("the write is acknowledged", write).await;
}

async fn version(notes: &Table<Note>, id: u32) -> u32 {
    notes.get(id).await.unwrap().unwrap().version
}

#[tokio::test]
async fn a_write_that_a_cut_connection_delivers_late_is_refused() {
    let (_server, proxy, notes) = behind_proxy(Duration::from_secs(5)).await;
    proxy.strand_next_request();
    let first = notes.upsert(note(1, 1, 0)).await;
    assert!(matches!(first, Err(Error::Indeterminate { .. })));
    notes.upsert(note(1, 2, 0)).await.unwrap();
    proxy.deliver_stranded().await;
    assert_eq!(version(&notes, 1).await, 2);
}

#[tokio::test]
async fn so_is_one_whose_caller_gave_up_before_the_cut() {
    let (_server, proxy, notes) = behind_proxy(Duration::from_secs(5)).await;
    proxy.stall();
    let patience = Duration::from_millis(50);
    let first = tokio::time::timeout(patience, notes.upsert(note(1, 1, 0))).await;
    assert!(first.is_err());
    proxy.strand_next_request();
    eventually("it reconnects", async || notes.count().await.is_ok()).await;
    notes.upsert(note(1, 2, 0)).await.unwrap();
    proxy.deliver_stranded().await;
    assert_eq!(version(&notes, 1).await, 2);
}

#[tokio::test]
async fn a_write_that_is_late_while_its_caller_waits_is_sent_again_and_applied_once() {
    let (server, proxy, notes) = behind_proxy(testkit::PATIENCE).await;
    let calls = server.sent("evalsha");
    proxy.stall();
    let heal = async {
        // Past the time that a write is usually allowed.
        tokio::time::sleep(Duration::from_millis(1200)).await;
        proxy.heal();
    };
    join(notes.create(note(1, 1, 0)), heal).await.0.unwrap();
    assert_eq!(server.sent("evalsha"), calls + 2);
}

#[tokio::test]
async fn a_burst_over_a_slow_link_keeps_each_records_order() {
    let (server, proxy, notes) = behind_proxy(Duration::from_millis(300)).await;
    proxy.throttle(2 << 20);
    // A connection is given up only when it is silent.
    proxy.stall();
    let writers = (0..300).map(async |id| {
        // Only the first attempt is large, so the later ones overtake it on a new connection.
        _ = notes.upsert(note(id, 1, 10_000)).await;
        proxy.stall_when(|| false);
        write_until_ok(&notes, id, 2).await;
    });
    join_all(writers).await;
    drop(notes);
    eventually("the abandoned connections have drained", async || {
        server.info("connected_clients") == Some(1)
    })
    .await;
    let notes = server.connect().await.table::<Note>();
    assert_eq!(notes.find(Note::VERSION.eq(1)).count().await.unwrap(), 0);
}

#[tokio::test]
async fn a_dropped_write_in_a_shared_call_does_not_outlast_a_delete() {
    let (_server, proxy, notes) = behind_proxy(testkit::PATIENCE).await;
    notes.delete(0).await.unwrap();
    proxy.delay(Duration::from_millis(40));
    // So large that a shared call takes several rounds of scripts, and the last goes out after the deletes.
    let writers = (0..40).map(async |id| {
        let patience = Duration::from_millis(20);
        _ = tokio::time::timeout(patience, notes.upsert(note(id, 1, 300_000))).await;
        notes.delete(id).await.unwrap();
    });
    within("the deletes end", join_all(writers)).await;
    write_until_ok(&notes, u32::MAX, 0).await;
    assert_eq!(notes.all().ids().await.unwrap(), [u32::MAX]);
}

#[tokio::test]
async fn nor_does_it_outlast_a_transaction_when_its_script_must_be_sent_again() {
    let (server, proxy, _) = behind_proxy(testkit::PATIENCE).await;
    let db = proxy.connect().await;
    let notes = db.table::<Note>();
    let old = notes.create(note(8, 0, 0)).await.unwrap();
    server.run::<()>(&["SCRIPT", "FLUSH"]);
    notes.delete(0).await.unwrap();
    proxy.delay(Duration::from_millis(100));
    let calls = server.sent("evalsha");
    tokio::select! {
        _ = join_all((0..9).map(|id| notes.upsert(note(id, 1, 0)))) => panic!("they ended too soon"),
        () = eventually("all are sent", async || server.sent("evalsha") >= calls + 9) => {}
    }
    let mut transaction = db.transaction();
    transaction.delete(old);
    let deleted = transaction.commit().await.is_ok();
    write_until_ok(&notes, u32::MAX, 0).await;
    assert_eq!(notes.exists(8).await.unwrap(), !deleted);
}

#[tokio::test]
async fn a_user_who_may_not_read_the_clock_reads_and_writes_nothing() {
    let server = Server::start();
    let notes = server.connect().await.table::<Note>();
    notes.create(note(1, 1, 0)).await.unwrap();
    let keys = server.keys("*").len();
    server.run::<()>(&["ACL", "SETUSER", "ann", "on", ">pw", "~*", "+@all"]);
    let connect = async || server.builder().login("ann", "pw").connect().await.unwrap();
    let earlier = connect().await;
    server.run::<()>(&["ACL", "SETUSER", "ann", "-time"]);
    let later = connect().await;
    for (db, advice) in [(earlier, "can't run this command"), (later, "add `+time`")] {
        let notes = db.table::<Note>().with_ttl(Duration::from_secs(60));
        let error = notes
            .create(note(2, 1, 0))
            .await
            .map(drop)
            .unwrap_err()
            .to_string();
        assert!(
            error.contains(advice) || error.contains("'time' command"),
            "{error}"
        );
        assert_eq!(version(&notes, 1).await, 1);
    }
    assert_eq!(server.keys("*").len(), keys);
}
