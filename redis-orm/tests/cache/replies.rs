//! No reply is so large that a slow link looks silent.

use std::time::Duration;

use testkit::{Proxy, Server};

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
