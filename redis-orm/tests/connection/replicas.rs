//! `wait_for_replicas`.

use std::time::Duration;

use futures_util::future::{join, try_join_all};
use redis_orm::Error;
use redis_orm::prelude::*;
use testkit::{PATIENCE, Proxy, Server, eventually};

use crate::notes::{Note, note};

/// A primary, the proxy by which its replica follows it, the replica, and a table that waits for it.
async fn replicated(timeout: Duration) -> (Server, Proxy, Server, Table<Note>) {
    let (primary, replica) = (Server::start(), Server::start());
    let feed = Proxy::to(&primary);
    replica.run::<()>(&["REPLICAOF", "127.0.0.1", &feed.port().to_string()]);
    let builder = primary.builder().timeout(timeout).wait_for_replicas(1);
    let notes = builder.connect().await.unwrap().table::<Note>();
    eventually("the replica follows", async || {
        notes.upsert(note(0, 0, 0)).await.is_ok()
    })
    .await;
    (primary, feed, replica, notes)
}

#[tokio::test]
async fn an_acknowledged_write_is_on_the_replica_and_concurrent_ones_share_a_wait() {
    let (primary, feed, replica, notes) = replicated(PATIENCE).await;
    feed.delay(Duration::from_millis(400));
    let waits = primary.sent("wait");
    let writes = (1..=200).map(async |id| {
        // So that the first few are made while the others' wait is under way.
        tokio::time::sleep(Duration::from_millis(if id < 4 { 200 } else { 0 })).await;
        notes.create(note(id, 1, 0)).await?;
        assert!(id > 8 || replica.run::<bool>(&["EXISTS", &notes.key(id)]));
        Ok::<_, Error>(())
    });
    try_join_all(writes).await.unwrap();
    assert!(primary.sent("wait") - waits < 20);
}

#[tokio::test]
async fn reads_go_on_while_a_write_waits() {
    let (_primary, feed, _replica, notes) = replicated(PATIENCE).await;
    feed.stall();
    let read = async {
        eventually("it is applied", async || notes.exists(1).await.unwrap()).await;
        feed.heal();
    };
    join(notes.create(note(1, 1, 0)), read).await.0.unwrap();
}

#[tokio::test]
async fn a_write_that_no_replica_confirms_is_indeterminate_and_a_full_server_still_deletes() {
    let (primary, feed, _replica, notes) = replicated(Duration::from_millis(500)).await;
    feed.stall();
    let error = notes.create(note(1, 1, 0)).await.unwrap_err();
    assert!(
        matches!(error, Error::Indeterminate { .. })
            && error.to_string().contains("0 of 1 replicas"),
        "{error}"
    );
    feed.heal();
    primary.run::<()>(&["CONFIG", "SET", "maxmemory", "1"]);
    eventually("a delete is confirmed", async || {
        notes.delete(1).await.is_ok()
    })
    .await;
}
