//! Many writers at once, none of whom may hold up the others.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{join, join_all, try_join_all};
use redis_orm::Error;
use redis_orm::prelude::*;
use testkit::{Cluster, PATIENCE, Proxy, Server, runtime, within};

use crate::fixtures::*;

#[model(shards = 64)]
struct Tick {
    id: u32,
}

#[tokio::test]
async fn updates_that_collide_on_a_record_queue_for_it() {
    const UPDATES: usize = 100;
    let server = Server::start();
    let proxy = Proxy::to(&server);
    let items = proxy.connect().await.table::<Item>();
    fill(&items, [item(1)]).await;
    proxy.delay(Duration::from_millis(1));
    let attempts = AtomicUsize::new(0);
    let view = |item: &mut Item| {
        attempts.fetch_add(1, SeqCst);
        item.views += 1;
    };
    let updates = (0..UPDATES).map(|_| items.modify(1, view));
    try_join_all(updates).await.unwrap();
    let attempts = attempts.into_inner();
    assert!(attempts < 3 * UPDATES, "{attempts}");
}

/// A table in every shard of the cluster, and 200 new ids: those on its first primary, and the rest.
async fn spread(cluster: &Cluster, timeout: Duration) -> (Table<Tick>, Vec<u32>, Vec<u32>) {
    let db = Db::builder(&cluster.urls()[1]).timeout(timeout);
    let ticks = db.connect().await.unwrap().table::<Tick>();
    fill(&ticks, (1000..1500).map(|id| Tick { id })).await;
    let (first, rest) = (0..200).partition(|&id| cluster.owner(&ticks.key(id)) == 0);
    (ticks, first, rest)
}

#[tokio::test]
async fn a_primary_that_is_out_holds_up_no_write_to_another() {
    let mut cluster = Cluster::start();
    let (ticks, stuck, healthy) = spread(&cluster, 2 * PATIENCE).await;
    let create = |ids: &[u32]| join_all(ids.iter().map(|&id| ticks.create(Tick { id })));
    cluster.servers[0].freeze();
    let thawing = async {
        let created = within("healthy shards answer", create(&healthy)).await;
        cluster.servers[0].thaw();
        created
    };
    let (late, prompt) = join(create(&stuck), thawing).await;
    assert!(late.iter().chain(&prompt).all(Result::is_ok));

    ticks.delete_all().await.unwrap();
    cluster.servers[0].kill();
    let ids = stuck.iter().chain(&healthy);
    let created = ticks.create_many(ids.map(|&id| Tick { id })).await.unwrap();
    let (refused, stored) = created.split_at(stuck.len());
    assert!(refused.iter().all(Result::is_err) && stored.iter().all(Result::is_ok));
}

#[test]
fn a_runtime_that_stands_idle_holds_up_no_write_on_another() {
    let (server, busy, idle) = (Server::start(), runtime(), runtime());
    let items = busy.block_on(server.connect()).table::<Item>();
    let begin = |id| {
        let mut create = Box::pin(items.create(item(id)));
        assert!((&mut create).now_or_never().is_none());
        create
    };
    let _crowd = busy.block_on(async { Vec::from_iter((0..8).map(begin)) });
    idle.block_on(async { drop(begin(8)) });
    let create = async { within("it is created", items.create(item(9))).await };
    busy.block_on(create).unwrap();
}

#[tokio::test]
async fn a_batch_of_creates_collides_with_itself_and_with_all_that_is_stored() {
    let (bed, users) = users(3).await;
    let (same_id, same_email) = (
        |id| User { id, ..user(99) },
        |id| User { id: 99, ..user(id) },
    );
    let last_of = async |batch: [User; 2]| {
        let mut results = users.create_many(batch).await.unwrap();
        results.remove(0).unwrap();
        results.remove(0)
    };
    refused!(last_of([user(10), same_id(10)]).await, Error::Exists { .. });
    refused!(
        last_of([user(11), same_email(11)]).await,
        Error::Unique { .. }
    );
    refused!(last_of([user(12), same_id(0)]).await, Error::Exists { .. });
    refused!(
        last_of([user(13), same_email(0)]).await,
        Error::Unique { .. }
    );

    // One record has lost its hash, and another has only a hash.
    by_hand::<()>(&bed.db, &["RENAME", &users.key(1), &users.key(50)]).await;
    refused!(last_of([user(14), same_id(50)]).await, Error::Exists { .. });
    by_hand::<()>(&bed.db, &["DEL", &users.key(50)]).await;
    last_of([user(15), same_id(1)]).await.unwrap();
    assert_clean(&users).await;
}
