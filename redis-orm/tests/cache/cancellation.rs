//! Calls whose futures are dropped, and requests that reach Redis late.

use std::time::Duration;

use futures_util::FutureExt;
use redis_orm::prelude::*;
use serde::{Deserialize, Serialize};
use testkit::{Bed, Proxy, Server, eventually};

use crate::origin::*;

#[tokio::test]
async fn an_invalidation_that_is_dropped_halfway_is_still_made() {
    let (server, origin) = (Server::start(), Memory::with([product(1, 10)]));
    let cache = origin.cache(&server.connect().await);
    price(&cache, 1).await;
    // The server must be sent the script again, which takes the call a second poll.
    server.run::<()>(&["SCRIPT", "FLUSH"]);
    origin.put(product(1, 20));
    assert!(cache.invalidate(&1).now_or_never().is_none());
    eventually("the new price is read", async || {
        price(&cache, 1).await == Some(20)
    })
    .await;
}

#[tokio::test]
async fn a_create_that_is_dropped_or_fails_does_not_hide_the_id_that_the_origin_assigned() {
    for dropped in [true, false] {
        let (bed, origin) = (Bed::new().await, Memory::<Pet>::with([]));
        let cache = origin.cache(&bed.db);
        names(&cache, 1).await;
        origin.alter(|row| row.id = 7);
        let (mut hold, writer) = (origin.hold(Point::AfterCommit), cache.clone());
        let create = async move { writer.create(pet(1, 0, "Rex")).await };
        let create = hold.catch(create).await;
        if dropped {
            create.abort();
        } else {
            hold.fail();
        }
        assert!(!matches!(create.await, Ok(Ok(_))));
        eventually("the row is found", async || {
            cache.get(&(1, 7)).await.unwrap().is_some()
        })
        .await;
    }
}

#[tokio::test]
async fn a_dropped_write_may_commit_at_any_time_within_its_time_out() {
    let (bed, origin) = (Bed::new().await, Memory::with([product(1, 10)]));
    let cache = origin.cache(&with_short_leases(bed.db));
    let mut hold = origin.hold(Point::BeforeCommit);
    hold.catch(save(&cache, product(1, 20))).await.abort();
    // Another write comes and goes, and must not shorten the first one's intent.
    origin.hold(Point::BeforeCommit).fail();
    cache.save(product(1, 30)).await.unwrap_err();
    tokio::time::sleep(LEASE + Duration::from_millis(100)).await;
    assert_eq!(price(&cache, 1).await, Some(10));
    origin.put(product(1, 20));
    assert_eq!(price(&cache, 1).await, Some(20));
}

#[tokio::test]
async fn a_writer_that_does_not_know_when_its_intent_arrived_publishes_nothing() {
    #[cached(origin = Memory<Note>, when_down = "write")]
    #[derive(Clone, Serialize, Deserialize)]
    struct Note {
        id: u8,
    }
    let (server, origin) = (Server::start(), Memory::<Note>::with([]));
    let proxy = Proxy::to(&server);
    let cache = origin.cache(&proxy.connect().await);
    cache.save(Note { id: 2 }).await.unwrap();
    proxy.lose_next_reply();
    cache.save(Note { id: 1 }).await.unwrap();
    assert_eq!(server.keys("*Note:1*"), [""; 0]);
}
