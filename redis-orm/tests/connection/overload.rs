//! More calls or bytes than a server answers in time.

use std::time::Duration;

use futures_util::future::{join, join_all};
use futures_util::{FutureExt, StreamExt, stream};
use redis_orm::Error;
use redis_orm::prelude::*;
use testkit::{Proxy, Server, within};

use crate::notes::{Note, note};

/// A table with the record 0, by way of a proxy and directly.
async fn tables(timeout: Duration) -> (Server, Proxy, Table<Note>, Table<Note>) {
    let server = Server::start();
    let proxy = Proxy::to(&server);
    let db = proxy.builder().timeout(timeout).connect().await.unwrap();
    db.table().create(note(0, 0, 0)).await.unwrap();
    let direct = server.connect().await.table();
    (server, proxy, db.table(), direct)
}

#[tokio::test]
async fn writes_that_a_link_cannot_carry_in_time_are_refused_unsent_and_none_is_in_doubt() {
    let (_server, proxy, notes, direct) = tables(Duration::from_secs(1)).await;
    proxy.throttle(10 << 20);
    let created = join_all((1..=400).map(|id| notes.create(note(id, 1, 200_000)))).await;
    let mut acknowledged = vec![0];
    for outcome in created {
        match outcome {
            Ok(note) => acknowledged.push(note.id),
            Err(error) => assert!(matches!(error, Error::Unavailable { .. }), "{error}"),
        }
    }
    assert!(
        (2..400).contains(&acknowledged.len()),
        "{}",
        acknowledged.len()
    );
    assert!(proxy.bytes_sent() < 400 * 200_000 / 2, "most were sent");
    assert_eq!(direct.all().ids().await.unwrap(), acknowledged);
}

#[tokio::test]
async fn a_read_that_outlasts_the_time_out_on_a_slow_link_succeeds_and_so_do_the_writes_behind_it()
{
    let (_server, proxy, notes, direct) = tables(Duration::from_secs(1)).await;
    direct
        .create_many((1..=600).map(|id| note(id, 1, 25_000)))
        .await
        .unwrap();
    proxy.throttle(10 << 20);
    let writes = join_all((1001..=1020).map(|id| notes.create(note(id, 1, 0))));
    let (read, written) = join(notes.get_many(1..=600), writes).await;
    assert_eq!(read.unwrap().iter().flatten().count(), 600);
    assert!(written.iter().all(Result::is_ok));

    let dropped = tokio::time::timeout(Duration::from_millis(100), notes.get_many(1..=600)).await;
    assert!(dropped.is_err());
    notes.create(note(2000, 1, 0)).await.unwrap();
}

#[tokio::test]
async fn a_runtime_that_was_blocked_reads_the_reply_that_came_meanwhile() {
    const TIMEOUT: Duration = Duration::from_millis(300);
    let (_server, proxy, notes, _) = tables(TIMEOUT).await;
    proxy.delay(TIMEOUT / 10);
    let sent = proxy.bytes_sent();
    // The call is polled first after the block, and so sees its timer before the connection has read anything.
    let mut create = Box::pin(notes.create(note(1, 1, 0)));
    while proxy.bytes_sent() == sent {
        assert!((&mut create).now_or_never().is_none());
        tokio::task::yield_now().await;
    }
    std::thread::sleep(2 * TIMEOUT);
    create.await.unwrap();
}

#[tokio::test]
async fn calls_that_nobody_polls_block_no_others() {
    let (_server, _proxy, notes, _) = tables(testkit::PATIENCE).await;
    let mut reads = stream::iter(0..5000).map(|id| notes.get(id)).buffered(5000);
    reads.next().await.unwrap().unwrap();
    within("the write ends", notes.create(note(1, 1, 0)))
        .await
        .unwrap();
}
