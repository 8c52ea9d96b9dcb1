//! `#[cached]` on functions.

use std::error::Error;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use futures_util::future::join_all;
use redis_orm::prelude::*;
use serde::{Deserialize, Serialize};
use testkit::{Bed, Proxy, Server, eventually};

use crate::origin::*;

#[cached(ttl = "5m")]
async fn quote(
    db: &Db,
    #[skip] origin: &Memory<Product>,
    id: u64,
    unit: &str,
) -> Result<String, Fire> {
    let Some(product) = origin.load(&id).await? else {
        return Ok("nothing".to_owned());
    };
    Ok(format!("{} {unit}", product.price))
}

#[tokio::test]
async fn a_function_runs_once_for_each_key_until_it_is_dropped() {
    let (bed, origin) = (Bed::new().await, Memory::with([product(1, 10)]));
    let (db, there) = (&bed.db, bed.connect().await);
    let calls = (0..20).map(|n| quote([db, &there][n % 2], &origin, 1, "EUR"));
    assert!(
        join_all(calls)
            .await
            .iter()
            .all(|it| it.as_deref() == Ok("10 EUR"))
    );
    assert_eq!(quote(db, &origin, 1, "a:b").await.unwrap(), "10 a:b");
    assert_eq!(origin.loads().len(), 2);

    origin.put(product(1, 20));
    quote::invalidate(&there, 1, "EUR").await.unwrap();
    assert_eq!(quote(db, &origin, 1, "EUR").await.unwrap(), "20 EUR");
    assert_eq!(quote(db, &origin, 1, "a:b").await.unwrap(), "10 a:b");
    assert_eq!(
        quote(&db.scope("acme"), &origin, 1, "a:b").await.unwrap(),
        "20 a:b"
    );
    assert_eq!(quote::clear(db).await.unwrap(), 2);
    assert_eq!(quote(db, &origin, 1, "a:b").await.unwrap(), "20 a:b");
    assert_eq!(quote::stats(db).loads + quote::stats(&there).loads, 4);
    assert_eq!(db.cache_names().await.unwrap(), ["cache::functions::quote"]);
}

#[tokio::test]
async fn a_hit_is_one_get() {
    let (server, origin) = (Server::start(), Memory::with([product(1, 10)]));
    let proxy = Proxy::to(&server);
    let db = proxy.connect().await;
    quote(&db, &origin, 1, "EUR").await.unwrap();
    let counts = || {
        (
            proxy.round_trips(),
            server.sent("get"),
            server.sent("evalsha"),
        )
    };
    let before = counts();
    quote(&db, &origin, 1, "EUR").await.unwrap();
    assert_eq!(counts(), (before.0 + 1, before.1 + 1, before.2));
}

#[tokio::test]
async fn the_caller_gets_the_functions_own_error_or_panic_and_neither_is_cached() {
    let (bed, origin) = (Bed::new().await, Memory::with([product(1, 10)]));
    origin.hold(Point::Read).fail();
    assert_eq!(quote(&bed.db, &origin, 1, "EUR").await, Err(Fire));
    origin.hold(Point::Read).panic();
    let (db, own) = (bed.db.clone(), origin.clone());
    let call = tokio::spawn(async move { quote(&db, &own, 1, "EUR").await });
    assert!(call.await.unwrap_err().is_panic());
    assert_eq!(quote(&bed.db, &origin, 1, "EUR").await.unwrap(), "10 EUR");
    assert_eq!(quote::stats(&bed.db).errors, 1);
}

#[tokio::test]
async fn the_function_runs_whatever_keeps_its_value_from_being_cached() {
    #[derive(Debug, Clone, PartialEq, Deserialize)]
    struct Unwritable;
    impl Serialize for Unwritable {
        fn serialize<S: serde::Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
            Err(serde::ser::Error::custom("no"))
        }
    }
    #[cached]
    async fn unwritable(_db: &Db) -> Result<Unwritable, Fire> {
        Ok(Unwritable)
    }
    let (mut server, origin) = (Server::start(), Memory::with([product(1, 10)]));
    let db = server.connect().await;
    assert_eq!(unwritable(&db).await, Ok(Unwritable));
    let long = "x".repeat(5000);
    assert_eq!(quote(&db, &origin, 2, &long).await.unwrap(), "nothing");
    server.run::<()>(&["ACL", "SETUSER", "default", "-evalsha", "-eval"]);
    assert_eq!(quote(&db, &origin, 1, "EUR").await.unwrap(), "10 EUR");
    server.kill();
    assert_eq!(quote(&db, &origin, 1, "EUR").await.unwrap(), "10 EUR");
    origin.hold(Point::Read).fail();
    assert_eq!(quote(&db, &origin, 1, "EUR").await, Err(Fire));
}

#[tokio::test]
async fn functions_of_one_name_do_not_share_entries() {
    mod a {
        #[redis_orm::cached]
        pub async fn name(_db: &redis_orm::Db) -> std::io::Result<char> {
            Ok('a')
        }
    }
    mod b {
        #[redis_orm::cached]
        pub async fn name(_db: &redis_orm::Db) -> std::io::Result<char> {
            Ok('b')
        }
    }
    let bed = Bed::new().await;
    for _ in 0..2 {
        let names = (a::name(&bed.db).await, b::name(&bed.db).await);
        assert_eq!((names.0.unwrap(), names.1.unwrap()), ('a', 'b'));
    }
    assert_eq!(
        (a::name::stats(&bed.db).hits, b::name::stats(&bed.db).hits),
        (1, 1)
    );
}

#[tokio::test]
async fn a_function_may_call_itself_and_be_spawned_though_its_error_is_not_send() {
    #[cached(refresh = "1m")]
    async fn fibonacci(db: &Db, n: u64) -> Result<u64, Box<dyn Error>> {
        if n < 2 {
            return Ok(n);
        }
        let first = Box::pin(fibonacci(db, n - 1)).await?;
        Ok(first + Box::pin(fibonacci(db, n - 2)).await?)
    }
    let db = Bed::new().await.db;
    let own = db.clone();
    let call = tokio::spawn(async move { fibonacci(&own, 30).await.ok() });
    assert_eq!(call.await.unwrap(), Some(832_040));
    assert_eq!(fibonacci::stats(&db).loads, 31);
}

#[tokio::test]
async fn a_slow_call_keeps_its_lease_and_cannot_undo_an_invalidation() {
    let (bed, origin) = (Bed::new().await, Memory::with([product(1, 10)]));
    let db = with_short_leases(bed.connect().await);
    let call = || {
        let (db, origin) = (db.clone(), origin.clone());
        async move { quote(&db, &origin, 1, "EUR").await.unwrap() }
    };
    let mut hold = origin.hold(Point::Read);
    let slow = hold.catch(call()).await;
    tokio::time::sleep(LEASE * 3 / 2).await;
    assert_eq!(bed.keys().len(), 1);
    origin.put(product(1, 20));
    quote::invalidate(&db, 1, "EUR").await.unwrap();
    hold.go();
    assert_eq!(
        (&*slow.await.unwrap(), &*call().await),
        ("10 EUR", "20 EUR")
    );
}

#[tokio::test]
async fn a_guard_takes_functions_and_value_caches() {
    let (bed, origin) = (Bed::new().await, Memory::with([product(1, 10)]));
    let db = &bed.db;
    let prices = db.value_cache::<String, u64>("prices", Duration::from_secs(600));
    let read = async || {
        let load = async { origin.load(&1).await.map(|row| row.unwrap().price) };
        let price = *prices.get_with("one", load).await.unwrap();
        (quote(db, &origin, 1, "EUR").await.unwrap(), price)
    };
    read().await;
    let commit = async {
        read().await;
        origin.put(product(1, 20));
        assert_eq!(read().await, ("20 EUR".to_owned(), 20));
        Ok::<_, Fire>(())
    };
    let guard = db.guard().call(quote::entry(db, 1, "EUR"));
    guard.entry(&&prices, "one").commit(commit).await.unwrap();
    assert_eq!(read().await, ("20 EUR".to_owned(), 20));
}

#[tokio::test]
async fn a_function_is_refreshed_on_clones_of_its_arguments_and_falls_back() {
    static FAILS: AtomicU64 = AtomicU64::new(0);
    #[cached(ttl = "1s", refresh = "50ms", stale_if_error = "1h")]
    async fn rate(
        _db: Db,
        #[skip] origin: &Memory<Product>,
        pair: &str,
        mut id: u64,
    ) -> Result<u64, Fire> {
        if FAILS.load(SeqCst) > 0 {
            return Err(Fire);
        }
        id += pair.len() as u64;
        Ok(origin.load(&id).await?.unwrap().price)
    }
    let (bed, origin) = (Bed::new().await, Memory::with([product(3, 10)]));
    let call = async || rate(bed.db.clone(), &origin, "EUR", 0).await;
    call().await.unwrap();
    origin.put(product(3, 20));
    eventually("it is refreshed", async || call().await == Ok(20)).await;
    FAILS.store(1, SeqCst);
    eventually("a stale value is served", async || {
        assert_eq!(call().await, Ok(20));
        rate::stats(&bed.db).stale > 0
    })
    .await;
    rate::invalidate(&bed.db, "EUR", 0).await.unwrap();
    assert_eq!(call().await, Err(Fire));
}

#[tokio::test]
async fn a_run_that_hangs_does_not_hold_other_callers_for_ever() {
    let (bed, origin) = (Bed::new().await, Memory::with([product(1, 10)]));
    redis_orm::__private::cache::set_lease(&bed.db, Duration::from_millis(300));
    let (mut hold, db, own) = (origin.hold(Point::Read), bed.db.clone(), origin.clone());
    hold.catch(async move { quote(&db, &own, 1, "EUR").await })
        .await;
    testkit::within("it runs", quote(&bed.db, &origin, 1, "EUR"))
        .await
        .unwrap();
}

#[tokio::test]
async fn runs_that_wait_for_tasks_which_need_a_turn_end_while_redis_is_down() {
    #[cached]
    async fn outer(db: &Db, n: u64) -> Result<u64, Fire> {
        if n >= 100 {
            return Ok(n);
        }
        Ok(spawn_outer(db.clone(), n + 100).await.unwrap())
    }
    fn spawn_outer(db: Db, n: u64) -> tokio::task::JoinHandle<u64> {
        tokio::spawn(async move { outer(&db, n).await.unwrap() })
    }
    let mut server = Server::start();
    let db = server.connect().await;
    redis_orm::__private::cache::set_lease(&db, Duration::from_millis(50));
    server.kill();
    let runs = testkit::within("they end", join_all((0..100).map(|n| outer(&db, n)))).await;
    assert!(runs.into_iter().eq((100..200).map(Ok)));
}

#[tokio::test]
async fn reordered_parameters_miss_the_old_entries() {
    #[cached(name = "difference")]
    async fn old(db: &Db, from: i8, to: i8) -> Result<i8, Fire> {
        Ok(to - from)
    }
    #[cached(name = "difference")]
    async fn new(db: &Db, to: i8, from: i8) -> Result<i8, Fire> {
        Ok(to - from)
    }
    let db = Bed::new().await.db;
    assert_eq!(
        (old(&db, 1, 2).await, new(&db, 1, 2).await),
        (Ok(1), Ok(-1))
    );
}
