//! Records that are kept in the process.

use std::pin::Pin;

use redis_orm::Error;
use redis_orm::prelude::*;
use testkit::{Bed, Server, eventually, pause_when};

use crate::fixtures::*;

#[model(near = 100)]
#[derive(Debug)]
struct Flag {
    id: u8,
    level: u32,
}

#[tokio::test]
async fn a_copy_is_served_until_anyone_changes_its_record() {
    let server = Server::start();
    let (ours, theirs) = (
        server.connect().await.table::<Flag>(),
        server.connect().await.table::<Flag>(),
    );
    let level = async || ours.get(1).await.unwrap().map(|flag| flag.level);
    ours.create(Flag { id: 1, level: 0 }).await.unwrap();
    eventually("a read is served from the process", async || {
        let reads = server.sent("hmget");
        level().await == Some(0) && server.sent("hmget") == reads
    })
    .await;

    let mut stale = ours.get(1).await.unwrap().unwrap();
    theirs.update(1).set(Flag::LEVEL, 1).await.unwrap();
    stale.level = 9;
    refused!(stale.save().await, Error::Conflict { .. });
    assert_eq!(level().await, Some(1));
    theirs.delete(1).await.unwrap();
    eventually("the copy goes", async || level().await.is_none()).await;
}

#[tokio::test]
async fn a_process_reads_its_own_writes_and_no_expired_copy() {
    let bed = Bed::new().await;
    let scope = bed.db.scope("a");
    let flags = scope.table::<Flag>();
    for level in 0..200 {
        flags.upsert(Flag { id: 1, level }).await.unwrap();
        assert_eq!(
            flags.get_many([1]).await.unwrap()[0]
                .as_ref()
                .unwrap()
                .level,
            level
        );
    }
    flags.renew(1, MOMENT).await.unwrap();
    flags.get(1).await.unwrap();
    tokio::time::sleep(2 * MOMENT).await;
    assert!(flags.get(1).await.unwrap().is_none());
    flags.create(Flag { id: 1, level: 0 }).await.unwrap();
    flags.get(1).await.unwrap();
    scope.clear().await.unwrap();
    assert!(flags.get(1).await.unwrap().is_none());
}

#[tokio::test]
async fn a_read_that_a_write_overtakes_leaves_no_copy() {
    let server = Server::start();
    let flags = server.connect().await.table::<Flag>();
    fill(&flags, (0..2).map(|id| Flag { id, level: 0 })).await;
    eventually("copies are kept", async || {
        let reads = server.sent("hmget");
        flags.get(0).await.unwrap();
        server.sent("hmget") == reads
    })
    .await;

    let (reads, mut slow) = (server.sent("pttl"), flags.get(1));
    let early = pause_when(|| server.sent("pttl") > reads, Pin::new(&mut slow)).await;
    assert!(early.is_none());
    flags.update(1).set(Flag::LEVEL, 1).await.unwrap();
    assert_eq!(slow.await.unwrap().unwrap().level, 0);
    assert_eq!(flags.get(1).await.unwrap().unwrap().level, 1);
}

#[tokio::test]
async fn a_process_sees_its_own_cascade() {
    #[model(near = 100)]
    struct Note {
        id: u8,
        #[field(on_delete = "cascade")]
        flag: Ref<Flag>,
    }
    let bed = Bed::new().await;
    let scope = bed.db.scope("a");
    let (flags, notes) = (scope.table::<Flag>(), scope.table::<Note>());
    for id in 0..100 {
        flags.create(Flag { id, level: 0 }).await.unwrap();
        let flag = Ref::new(id);
        notes.create(Note { id, flag }).await.unwrap();
        for _ in 0..2 {
            assert!(notes.get(id).await.unwrap().is_some());
        }
        flags.delete(id).await.unwrap();
        assert!(notes.get(id).await.unwrap().is_none());
    }
}

#[tokio::test]
async fn a_copy_ends_at_its_deadline_though_the_server_has_not_noticed_it() {
    let server = Server::with_args(&["--enable-debug-command", "yes"]);
    server.run::<()>(&["DEBUG", "SET-ACTIVE-EXPIRE", "0"]);
    let flags = server.connect().await.table::<Flag>();
    let (flag, lifetime) = (Flag { id: 1, level: 0 }, 20 * MOMENT);
    flags.with_ttl(lifetime).create(flag).await.unwrap();
    let deadline = tokio::time::Instant::now() + lifetime + MOMENT;
    while tokio::time::Instant::now() < deadline {
        flags.get(1).await.unwrap();
        tokio::time::sleep(MOMENT).await;
    }
    assert!(flags.get(1).await.unwrap().is_none());
}
