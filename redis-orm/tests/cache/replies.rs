//! No reply is so large that a slow link looks silent.

use std::time::Duration;

use testkit::{Proxy, Server, eventually};

use crate::origin::*;

#[tokio::test]
async fn many_large_rows_and_a_list_of_them_are_hits_on_a_slow_link() {
    let name = "x".repeat(200_000);
    let (server, origin) = (
        Server::start(),
        Memory::with((0..200).map(|id| pet(1, id, &name))),
    );
    let texts =
        |db: &redis_orm::Db| db.value_cache::<u64, String>("texts", Duration::from_secs(600));
    let db = server.connect().await;
    origin.cache(&db).list(1).await.unwrap();
    let load = |ids: Vec<u64>| {
        let pairs = Vec::from_iter(ids.into_iter().map(|id| (id, name.clone())));
        async { Ok::<_, Fire>(pairs) }
    };
    texts(&db).get_many_with(0..200, load).await.unwrap();

    // All 40 MB would take longer than the time-out.
    let proxy = Proxy::to(&server);
    let slow = proxy.builder().timeout(Duration::from_secs(3));
    let slow = slow.connect().await.unwrap();
    proxy.throttle(12_000_000);
    let (pets, texts) = (origin.cache(&slow), texts(&slow));
    assert_eq!(pets.list(1).await.unwrap().len(), 200);
    assert_eq!(texts.get_many_with(0..200, load).await.unwrap().len(), 200);
    assert_eq!((pets.stats().hits, texts.stats().hits), (1, 200));
    assert!(server.sent("mget") >= 20 && server.sent("hscan") >= 8);
}

#[tokio::test]
async fn rows_that_have_grown_too_large_for_one_reply_are_then_read_in_smaller_ones() {
    let (server, name) = (Server::start(), "x".repeat(200_000));
    let origin = Memory::with([pet(1, 1, "Small")]);
    (0..64).for_each(|id| origin.put(pet(2, id, &name)));
    let direct = origin.cache(&server.connect().await);
    direct.list(1).await.unwrap();
    direct.list(2).await.unwrap();

    let proxy = Proxy::to(&server);
    let slow = proxy.builder().timeout(Duration::from_secs(1));
    let pets = origin.cache(&slow.connect().await.unwrap());
    pets.list(1).await.unwrap();
    // The large list takes longer than the time-out.
    proxy.throttle(8_000_000);
    eventually("the large list is a hit", async || {
        assert_eq!(pets.list(2).await.unwrap().len(), 64);
        pets.stats().hits == 2
    })
    .await;
    assert!(pets.stats().errors > 0);
}
