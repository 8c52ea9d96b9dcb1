//! Tables that spread over a cluster.

use redis_orm::Error;
use redis_orm::prelude::*;
use testkit::{Bed, Cluster};

use crate::fixtures::*;

macro_rules! events {
    ($($name:ident: $shards:literal),*) => {$(
        #[model(name = "event", shards = $shards)]
        #[derive(Debug)]
        struct $name { id: u32, kind: u32, size: u32 }

        impl $name {
            fn new(id: u32) -> Self {
                Self { id, kind: id % 4, size: id % 10 }
            }
        }
    )*};
}
events!(Event: 16, Fewer: 4, Whole: 1);

#[tokio::test(flavor = "multi_thread")]
async fn shards_and_scopes_land_on_every_primary_and_queries_reach_them_all() {
    let cluster = Cluster::start();
    let db = cluster.servers[0].connect().await;
    let events = db.table::<Event>();
    fill(&events, (0..600).map(Event::new)).await;
    for scope in 0..20 {
        db.scope(scope).table().create(user(1)).await.unwrap();
    }
    for server in &cluster.servers {
        assert!(
            !server.keys("*{m:event*:r:*").is_empty() && !server.keys("*:m:User:r:1").is_empty()
        );
    }
    let expected: Vec<u32> = (0..600).filter(|id| id % 4 == 1 && id % 10 >= 5).collect();
    let query = events.find(Event::KIND.eq(1).and(Event::SIZE.ge(5)));
    assert_eq!(query.clone().ids().await.unwrap(), expected);
    assert_eq!(db.scopes().await.unwrap().len(), 20);

    cluster.move_slot(&events.key(1), || {});
    events.update(1).add(Event::SIZE, 5).await.unwrap();
    assert_eq!(query.count().await.unwrap(), expected.len() + 1);
    assert_clean(&events).await;
}

#[tokio::test]
async fn another_number_of_shards_is_refused_by_every_call() {
    macro_rules! all_refused {
        ($db:expr, $model:ident) => {
            for id in 0..8 {
                let table = || $db.table::<$model>();
                refused!(table().get(id).await, Error::Mismatch { reason, .. } if reason.contains("shards"));
                refused!(table().create($model::new(id)).await, Error::Mismatch { .. });
                refused!(table().delete(id).await, Error::Mismatch { .. });
                refused!(table().expire(id, HOUR).await, Error::Mismatch { .. });
                refused!(table().count().await, Error::Mismatch { .. });
            }
        };
    }
    let bed = Bed::new().await;
    let (sharded, whole) = (bed.db.scope("sharded"), bed.db.scope("whole"));
    sharded.table().create(Fewer::new(1)).await.unwrap();
    whole.table().create(Whole::new(1)).await.unwrap();
    let keys = bed.keys();
    all_refused!(sharded, Event);
    all_refused!(sharded, Whole);
    all_refused!(whole, Event);
    assert_eq!(bed.keys(), keys);
}

#[tokio::test]
async fn an_index_is_built_in_every_shard() {
    #[model(name = "event", shards = 16, exclude = ["size"])]
    struct Before {
        id: u32,
        kind: u32,
        size: u32,
    }
    let bed = Bed::new().await;
    fill(
        &bed.db.table(),
        (0..100).map(|id| Before {
            id,
            kind: 0,
            size: id % 10,
        }),
    )
    .await;
    let events = bed.db.table::<Event>();
    refused!(
        events.find(Event::SIZE.eq(3)).count().await,
        Error::IndexNotReady { .. }
    );
    assert_eq!(events.migrate().await.unwrap(), ["size"]);
    assert_eq!(events.find(Event::SIZE.eq(3)).count().await.unwrap(), 10);

    let raw = bed.db.stored_table("event").await.unwrap();
    let ids: Vec<_> = raw
        .page(None::<&str>, 3)
        .await
        .unwrap()
        .rows
        .into_iter()
        .map(|row| row.id)
        .collect();
    assert_eq!(ids, ["0", "1", "2"]);
    assert_eq!(
        bed.db
            .tables()
            .await
            .unwrap()
            .iter()
            .map(|table| table.records)
            .collect::<Vec<_>>(),
        [100]
    );
}
