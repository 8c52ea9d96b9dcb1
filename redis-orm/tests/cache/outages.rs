use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use redis_orm::Error;
use redis_orm::prelude::*;
use serde::{Deserialize, Serialize};
use testkit::{Proxy, Server, eventually, runtime};
use tokio::sync::Semaphore;

use crate::origin::*;

#[tokio::test]
async fn a_commit_that_redis_does_not_confirm_is_reported_and_leaves_no_old_value() {
    let (server, origin) = (Server::start(), Memory::with([product(1, 10)]));
    let proxy = Proxy::to(&server);
    let db = proxy.connect().await;
    let (writer, reader) = (origin.cache(&db), origin.cache(&server.connect().await));
    price(&reader, 1).await;
    let mut hold = origin.hold(Point::BeforeCommit);
    let write = hold.catch(save(&writer, product(1, 20))).await;
    assert_eq!(price(&reader, 1).await, Some(10));
    proxy.refuse();
    hold.go();
    assert!(matches!(
        write.await.unwrap(),
        Err(Error::Unconfirmed { .. })
    ));
    assert_eq!(price(&reader, 1).await, Some(20));
}

#[tokio::test]
async fn a_lost_reply_to_the_intent_means_not_attempted() {
    let (server, origin) = (Server::start(), Memory::with([product(1, 10)]));
    let proxy = Proxy::to(&server);
    let cache = origin.cache(&proxy.connect().await);
    proxy.lose_next_reply();
    assert!(matches!(
        cache.save(product(1, 20)).await,
        Err(Error::Unavailable { .. })
    ));
    assert_eq!(origin.row(&1), Some(product(1, 10)));
}

#[tokio::test]
async fn while_redis_is_down_reads_work_and_writes_are_refused() {
    let (mut server, origin) = (Server::start(), Memory::with([product(1, 10)]));
    let db = server.connect().await;
    let (cache, pets) = (
        origin.cache(&db),
        Memory::with([pet(1, 1, "Rex")]).cache(&db),
    );
    server.kill();
    assert_eq!(
        (
            price(&cache, 1).await,
            cache.get_many([1, 2]).await.unwrap().len()
        ),
        (Some(10), 1)
    );
    assert_eq!(names(&pets, 1).await, ["Rex"]);
    assert!(matches!(
        cache.save(product(1, 20)).await,
        Err(Error::Unavailable { .. })
    ));
    let commit = origin.commit(|| origin.put(product(1, 30)));
    assert!(matches!(
        db.guard().entry(&cache, 1).commit(commit).await,
        Err(Error::Unavailable { .. })
    ));
    assert!(cache.invalidate(&1).await.is_err());
    server.restart();
    eventually("it is cached again", async || {
        price(&cache, 1).await == Some(10) && cache.stats().hits > 0
    })
    .await;
}

/// A `Db` that takes a second of silence for an outage.
async fn impatient(server: &Server) -> Db {
    // The short time-out is for the silence, but a busy machine may meet it while connecting.
    let mut db = None;
    eventually("it connects", async || {
        let builder = server.builder().timeout(Duration::from_secs(1));
        let builder = builder.connect_timeout(Duration::from_secs(3600));
        db = builder.connect().await.ok();
        db.is_some()
    })
    .await;
    db.unwrap()
}

#[tokio::test]
async fn a_silent_server_is_noticed_though_every_caller_gives_up_first() {
    let (server, origin) = (Server::start(), Memory::with([product(1, 10)]));
    let cache = origin.cache(&impatient(&server).await);
    server.freeze();
    eventually("a read goes to the origin", async || {
        price(&cache, 1).now_or_never().is_some()
    })
    .await;
}

#[test]
fn a_runtime_that_ends_while_it_connects_leaves_the_db_to_others() {
    let (mut server, origin) = (Server::start(), Memory::with([product(1, 10)]));
    let cache = runtime().block_on(async {
        let cache = origin.cache(&server.connect().await);
        server.kill();
        eventually("reads do not wait", async || {
            price(&cache, 1).now_or_never().is_some()
        })
        .await;
        // Long enough for the next read to start connecting again, which it does not wait for.
        tokio::time::sleep(Duration::from_millis(100)).await;
        price(&cache, 1).await;
        cache
    });
    server.restart();
    runtime().block_on(eventually("it is cached again", async || {
        price(&cache, 1).await == Some(10) && cache.stats().hits > 0
    }));
}

#[tokio::test]
async fn only_the_first_read_waits_for_a_silent_server() {
    let (server, origin) = (Server::start(), Memory::with([product(1, 10)]));
    let cache = origin.cache(&impatient(&server).await);
    server.freeze();
    price(&cache, 1).await;
    // A read that waited for anything would not be ready at its first poll.
    for _ in 0..20 {
        assert_eq!(price(&cache, 1).now_or_never(), Some(Some(10)));
        tokio::task::yield_now().await;
    }
}

#[tokio::test]
async fn while_redis_is_down_late_readers_share_the_next_load() {
    let (mut server, origin) = (Server::start(), Memory::with([product(1, 10)]));
    let cache = origin.cache(&server.connect().await);
    server.kill();
    let mut hold = origin.hold(Point::Read);
    let early = hold.catch(price(&cache, 1)).await;
    origin.put(product(1, 20));
    let late: Vec<_> = (0..30).map(|_| tokio::spawn(price(&cache, 1))).collect();
    eventually("all have missed", async || cache.stats().misses == 31).await;
    hold.go();
    assert_eq!(early.await.unwrap(), Some(10));
    assert!(
        join_all(late)
            .await
            .into_iter()
            .all(|price| price.unwrap() == Some(20))
    );
    assert_eq!(origin.loads().len(), 2);
}

#[tokio::test]
async fn while_redis_is_down_loads_are_bounded() {
    let mut server = Server::start();
    let cache = Memory::<Product>::with([]).cache(&server.connect().await);
    server.kill();
    let (started, gate) = (AtomicUsize::new(0), Semaphore::new(0));
    let load = || async {
        started.fetch_add(1, SeqCst);
        let _ = gate.acquire().await;
        Ok(None)
    };
    let cache = &cache;
    let reads =
        join_all((0..200).map(|id| async move { cache.get_with(&id, load()).await.unwrap() }));
    let watch = async {
        eventually("all have missed", async || {
            cache.stats().misses == 200 && started.load(SeqCst) >= 64
        })
        .await;
        assert_eq!(started.load(SeqCst), 64);
        gate.close();
    };
    tokio::join!(reads, watch);
}

#[tokio::test]
async fn when_down_write_lets_writes_through() {
    #[cached(origin = Memory<Note>, when_down = "write")]
    #[derive(Clone, Serialize, Deserialize)]
    struct Note {
        id: u8,
    }
    let (mut server, origin) = (Server::start(), Memory::<Note>::with([]));
    let cache = origin.cache(&server.connect().await);
    server.kill();
    cache.save(Note { id: 1 }).await.unwrap();
    assert!(origin.row(&1).is_some());
}

#[tokio::test]
async fn a_writer_whose_intent_was_lost_drops_what_was_cached_meanwhile() {
    let (server, origin) = (Server::start(), Memory::with([product(1, 10)]));
    let cache = origin.cache(&server.connect().await);
    let mut hold = origin.hold(Point::BeforeCommit);
    let write = hold.catch(save(&cache, product(1, 20))).await;
    server.run::<()>(&["FLUSHALL"]);
    server.run::<()>(&["SCRIPT", "FLUSH"]);
    assert_eq!(price(&cache, 1).await, Some(10));
    hold.go();
    write.await.unwrap().unwrap();
    assert_eq!(price(&cache, 1).await, Some(20));
}

#[tokio::test]
async fn a_full_server_stores_nothing_and_still_invalidates() {
    let (server, origin) = (
        Server::start(),
        Memory::with([product(1, 10), product(2, 10), product(3, 10)]),
    );
    let cache = origin.cache(&server.connect().await);
    cache.get_many([1, 2]).await.unwrap();
    server.run::<()>(&["CONFIG", "SET", "maxmemory", "1"]);
    cache.save(product(1, 20)).await.unwrap();
    origin.put(product(2, 20));
    cache.invalidate(&2).await.unwrap();
    assert_eq!(
        [
            price(&cache, 1).await,
            price(&cache, 2).await,
            price(&cache, 3).await
        ],
        [Some(20), Some(20), Some(10)]
    );
    assert!(server.keys("*Product*").is_empty());
}

#[tokio::test]
async fn a_server_that_evicts_takes_entries_but_not_next_id() {
    let server = Server::with_args(&["--maxmemory", "100mb", "--maxmemory-policy", "allkeys-lru"]);
    let origin = Memory::with([pet(1, 1, "Rex")]);
    let cache = origin.cache(&server.connect().await);
    assert_eq!(
        (names(&cache, 1).await, origin.list_loads()),
        (names(&cache, 1).await, 1)
    );
    assert!(matches!(
        cache.next_id(1).await,
        Err(Error::Evictable { .. })
    ));
}

#[tokio::test]
async fn a_server_that_takes_no_writes_does_not_fail_reads() {
    let server = Server::with_args(&["--min-replicas-to-write", "1"]);
    let cache = Memory::with([product(1, 10)]).cache(&server.connect().await);
    assert_eq!(price(&cache, 1).await, Some(10));
}

#[tokio::test]
async fn a_refused_reconnect_makes_reads_fall_back_to_the_origin() {
    let (server, origin) = (Server::start(), Memory::with([product(1, 10)]));
    let allow = ["ACL", "SETUSER", "app", "on", ">token", "~*", "&*", "+@all"];
    server.run::<()>(&allow);
    let url = format!("redis://app:token@127.0.0.1:{}", server.port());
    let cache = origin.cache(&Db::connect(url).await.unwrap());
    price(&cache, 1).await;
    server.run::<()>(&["ACL", "DELUSER", "app"]);
    origin.put(product(1, 20));
    for _ in 0..3 {
        assert_eq!(price(&cache, 1).await, Some(20));
    }
    assert!(cache.invalidate(1).await.unwrap_err().is_outage());
    server.run::<()>(&allow);
    eventually("it is a hit again", async || {
        price(&cache, 1).await;
        cache.stats().hits > 0
    })
    .await;
}

#[tokio::test]
async fn waiting_for_a_turn_at_the_origin_does_not_count_against_the_time_out() {
    let mut server = Server::start();
    let values = server
        .connect()
        .await
        .value_cache::<u32, u32>("values", Duration::from_secs(60));
    let values = values.timeout(Duration::from_millis(500));
    server.kill();
    values
        .get_with(0, async { Ok::<_, Fire>(0) })
        .await
        .unwrap();
    // They take eight turns of 64, which is longer than the time-out.
    let load = async |key| {
        tokio::time::sleep(Duration::from_millis(100)).await;
        Ok::<_, Fire>(key)
    };
    let reads = join_all((0..512).map(|key| values.get_with(key, load(key)))).await;
    assert!(reads.iter().all(Result::is_ok));
}
