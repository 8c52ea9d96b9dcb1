//! Keeping to one slot where the client cannot tell that there are several.

use redis_orm::Error;
use testkit::{Bed, Port, Proxy, Server, eventually};

use crate::fixtures::*;

#[tokio::test]
async fn behind_a_sharding_proxy_a_root_table_is_listed_while_it_has_records() {
    let bus = Port::reserve();
    let server = Server::with_args(&[
        "--cluster-enabled",
        "yes",
        "--cluster-port",
        &bus.number.to_string(),
    ]);
    server.run::<()>(&["CLUSTER", "ADDSLOTSRANGE", "0", "16383"]);
    eventually("the node serves", async || {
        server.try_run::<()>(&["GET", "a"]).is_ok()
    })
    .await;
    let proxy = Proxy::to(&server);
    proxy.rewrite("cluster_enabled:1", "cluster_enabled:0");
    proxy.rewrite("redis_mode:cluster", "redis_mode:sharded");
    let db = proxy.connect().await;
    let items = db.table::<Item>();

    items.create(item(1)).await.unwrap();
    assert_eq!(db.tables().await.unwrap().len(), 1);
    items.delete(1).await.unwrap();
    assert_eq!(server.keys("*"), [""; 0]);

    items.create(item(1)).await.unwrap();
    items.expire(1, MOMENT).await.unwrap();
    eventually("every key goes", async || server.keys("*").is_empty()).await;

    items.with_ttl(HOUR).create(item(1)).await.unwrap();
    items.expire(1, 2 * HOUR).await.unwrap();
    let directory = &server.keys("*:tables")[0];
    eventually("the name lasts as long as the table", async || {
        server.run::<u64>(&["TTL", directory]) > 7000
    })
    .await;
    items.persist(1).await.unwrap();
    assert_eq!(server.run::<i64>(&["TTL", directory]), -1);
}

#[tokio::test]
async fn a_db_that_forbids_it_refuses_a_transaction_across_slots() {
    let bed = Bed::new().await;
    let root = bed.builder().forbid_cross_slot().connect().await.unwrap();
    let commit = async |db: &redis_orm::Db| {
        let mut tx = db.transaction();
        tx.create(&db.table(), item(1));
        tx.create(&db.table(), user(1));
        tx.commit().await
    };
    refused!(commit(&root).await, Error::Refused { .. });
    assert_eq!(bed.keys(), [""; 0]);
    commit(&root.scope("a")).await.unwrap();
}

#[tokio::test]
async fn a_waiting_create_holds_little_memory() {
    let items = Bed::new().await.db.table::<Item>();
    let bytes = size_of_val(&items.create(item(1)));
    assert!(bytes < 2500, "{bytes}");
}
