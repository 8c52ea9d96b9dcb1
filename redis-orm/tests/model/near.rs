//! Records that are kept in the process.

use redis_orm::Error;
use redis_orm::prelude::*;
use testkit::{Bed, Server, eventually};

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
