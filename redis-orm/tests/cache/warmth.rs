//! `refresh`, `stale_if_error`, `ttl_with`, and loads that outlive their callers.

use std::time::Duration;

use redis_orm::prelude::*;
use redis_orm::{Cached, Error};
use serde::{Deserialize, Serialize};
use testkit::{Bed, eventually};

use crate::origin::*;

trait Priced: Cached<Key = u64, Origin = Memory<Self>> + Clone {
    fn new(id: u64, price: u64) -> Self;
    fn price(&self) -> u64;
}

macro_rules! rows {
    ($($name:ident: $($option:ident = $value:tt),*;)*) => {$(
        #[cached(origin = Memory<$name>, $($option = $value),*)]
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
        struct $name { id: u64, price: u64 }

        impl Priced for $name {
            fn new(id: u64, price: u64) -> Self {
                Self { id, price }
            }

            fn price(&self) -> u64 {
                self.price
            }
        }
    )*};
}
rows! {
    Rate: ttl = "10m", refresh = "1m", stale_if_error = "1h", tags = "id";
    NearRate: ttl = "10h", refresh = "100ms", near = 10;
    Lease: ttl = "1h", ttl_with = seconds;
    Upgraded: name = "Product", refresh = "1m", stale_if_error = "1h";
}

fn seconds(row: &Lease) -> Duration {
    Duration::from_secs(row.price)
}

fn read<T: Priced>(cache: &Cache<T>) -> impl Future<Output = Option<u64>> + use<T> {
    let cache = cache.clone();
    async move { Some(cache.get(1).await.ok()??.price()) }
}

/// What the key of a `Rate` has left when it is due, and when it is past its `ttl`.
const DUE: u64 = 3600 + 300;
const STALE: u64 = 1800;

/// Makes an entry older, by leaving its key `seconds` to live.
async fn age(bed: &Bed, id: u64, seconds: u64) {
    let key = format!("{}:{{c:Rate:{id}}}", bed.prefix);
    assert!(run::<bool>(&bed.db, &["EXPIRE", &key, &seconds.to_string()]).await);
}

/// A cached rate of 10, which has `left` seconds to live, and is now 20 in the origin.
async fn outdated(left: u64) -> (Bed, Memory<Rate>, Cache<Rate>) {
    let (bed, origin) = (Bed::new().await, Memory::with([Rate::new(1, 10)]));
    let cache = origin.cache(&bed.db);
    for _ in 0..2 {
        read(&cache).await;
    }
    origin.put(Rate::new(1, 20));
    age(&bed, 1, left).await;
    (bed, origin, cache)
}

/// Drops the entry of the rate in one of the ways that there are, after making it 30.
async fn drop_entry(way: usize, bed: &Bed, cache: &Cache<Rate>) {
    cache.origin().put(Rate::new(1, 30));
    match way {
        0 => cache.invalidate(1).await.unwrap(),
        1 => bed.db.invalidate_tag("id", 1).await.unwrap(),
        2 => drop(cache.clear().await.unwrap()),
        // This is all that an invalidation by 0.1 does to the entry.
        3 => {
            run(
                &bed.db,
                &["UNLINK", &format!("{}:{{c:Rate:1}}", bed.prefix)],
            )
            .await
        }
        _ => drop(cache.save(Rate::new(1, 30)).await.unwrap()),
    }
}

#[tokio::test]
async fn a_hit_that_is_due_is_served_at_once_and_one_process_loads_it_again() {
    let (bed, origin, here) = outdated(DUE).await;
    let (there, mut hold) = (origin.cache(&bed.connect().await), origin.hold(Point::Read));
    for _ in 0..20 {
        assert_eq!(
            (read(&here).await, read(&there).await),
            (Some(10), Some(10))
        );
    }
    hold.reached().await;
    hold.go();
    eventually("it is new", async || read(&there).await == Some(20)).await;
    assert_eq!(
        (
            origin.loads().len(),
            here.stats().misses,
            there.stats().misses
        ),
        (2, 1, 0)
    );
}

#[tokio::test]
async fn a_refresh_cannot_undo_what_dropped_the_entry_while_it_loaded() {
    for way in 0..5 {
        let (bed, origin, cache) = outdated(DUE).await;
        let mut hold = origin.hold(Point::Read);
        assert_eq!(read(&cache).await, Some(10));
        hold.reached().await;
        drop_entry(way, &bed, &cache).await;
        hold.go();
        // The refresh holds the last handle but this one.
        drop(cache);
        eventually("the refresh ends", async || origin.is_only_handle()).await;
        assert_eq!(read(&origin.cache(&bed.db)).await, Some(30), "{way}");
    }
}

#[tokio::test]
async fn a_refresh_that_fails_keeps_the_value_and_one_that_finds_no_row_drops_it() {
    let (_bed, origin, cache) = outdated(DUE).await;
    origin.hold(Point::Read).fail();
    eventually("it has failed", async || {
        assert_eq!(read(&cache).await, Some(10));
        cache.stats().errors == 1
    })
    .await;
    origin.remove(&1);
    eventually("it is gone", async || cache.get(1).await.unwrap().is_none()).await;
    assert_eq!(cache.stats().misses, 1);
}

#[tokio::test]
async fn refreshes_are_bounded_and_a_batch_makes_one() {
    let (bed, origin) = (
        Bed::new().await,
        Memory::with((0..100).map(|id| Rate::new(id, 1))),
    );
    let cache = origin.cache(&bed.db);
    cache.get_many(0..100).await.unwrap();
    for id in 0..100 {
        age(&bed, id, DUE).await;
    }
    let _holds = Vec::from_iter((0..100).map(|_| origin.hold(Point::Read)));
    assert_eq!(cache.get_many(0..10).await.unwrap().len(), 10);
    for id in 0..100 {
        cache.get(id).await.unwrap().unwrap();
    }
    eventually("they have begun", async || origin.loads().len() > 32).await;
    cache.get(99).await.unwrap();
    let loads = origin.loads();
    assert!(loads.len() == 1 + 32 && loads.iter().any(|keys| keys.len() == 10));
}

#[tokio::test]
async fn a_copy_in_memory_is_refreshed_too() {
    let (bed, origin) = (Bed::new().await, Memory::with([NearRate::new(1, 10)]));
    let cache = origin.cache(&bed.db);
    for _ in 0..3 {
        read(&cache).await;
    }
    origin.put(NearRate::new(1, 20));
    eventually("it is new", async || read(&cache).await == Some(20)).await;
}

#[tokio::test]
async fn a_stale_value_is_served_only_while_the_origin_fails_and_it_is_asked_seldom() {
    let (_bed, _, cache) = outdated(STALE).await;
    assert_eq!(read(&cache).await, Some(20));

    let (bed, origin, _) = outdated(STALE).await;
    // With leases this long, the pause after a failure outlasts the test.
    let [here, there] = [bed.connect().await, bed.connect().await].map(|db| {
        redis_orm::__private::cache::set_lease(&db, Duration::from_secs(3600));
        origin.cache(&db)
    });
    origin.hold(Point::Read).fail();
    for _ in 0..10 {
        assert_eq!(
            (read(&here).await, read(&there).await),
            (Some(10), Some(10))
        );
    }
    assert_eq!((origin.loads().len(), there.stats().stale), (2, 10));
    let shown = bed.db.stored_cache("Rate").get("1").await.unwrap().unwrap();
    assert_eq!(shown.value.unwrap()["price"], 10);
    bed.db.invalidate_tag("id", 1).await.unwrap();
    assert_eq!(read(&there).await, Some(20));
}

#[tokio::test]
async fn readers_do_not_wait_for_the_next_try_at_a_failing_origin() {
    let (_bed, origin, cache) = outdated(STALE).await;
    origin.hold(Point::Read).fail();
    assert_eq!(read(&cache).await, Some(10));
    let mut hold = origin.hold(Point::Read);
    let retry = eventually("it is new", async || read(&cache).await == Some(20));
    tokio::join!(retry, async {
        hold.reached().await;
        assert_eq!((read(&cache).await, cache.stats().errors), (Some(10), 1));
        hold.go();
    });
}

#[tokio::test]
async fn what_was_dropped_before_or_during_a_failing_load_is_not_served() {
    for way in 0..4 {
        let (bed, origin, cache) = outdated(STALE).await;
        let mut hold = origin.hold(Point::Read);
        let failing = hold.catch(read(&cache)).await;
        drop_entry(way, &bed, &cache).await;
        hold.fail();
        assert_eq!(failing.await.unwrap(), None, "{way}");
        origin.hold(Point::Read).fail();
        assert!(
            matches!(cache.get(1).await, Err(Error::Origin { .. })),
            "{way}"
        );
    }
}

#[tokio::test]
async fn a_value_cache_falls_back_within_its_window_only() {
    let bed = Bed::new().await;
    let plain = bed
        .db
        .value_cache::<u8, u64>("values", Duration::from_secs(60));
    let brief = plain
        .clone()
        .ttl_with(|&millis| Duration::from_millis(millis));
    let [hour, moment] =
        [3_600_000, 1].map(|window| brief.clone().stale_if_error(Duration::from_millis(window)));
    let fail = || async { Err::<u64, _>(Fire) };
    hour.get_with(1, async { Ok::<_, Fire>(1) }).await.unwrap();
    tokio::time::sleep(Duration::from_millis(10)).await;
    assert_eq!(*hour.get_with(1, fail()).await.unwrap(), 1);
    assert!(moment.get_with(1, fail()).await.is_err());
    assert!(plain.get_with(1, fail()).await.is_err());
}

#[tokio::test]
async fn entries_that_were_stored_without_the_options_are_hits() {
    let (bed, origin) = (Bed::new().await, Memory::with([product(1, 10)]));
    price(&origin.cache(&bed.db), 1).await;
    assert_eq!(
        read(&Memory::<Upgraded>::with([]).cache(&bed.db)).await,
        Some(10)
    );
}

#[tokio::test]
async fn a_row_says_how_long_it_lasts_up_to_ttl_and_zero_stores_nothing() {
    let rows = [0, 100, u64::MAX].map(|price| Lease::new(price, price));
    let (bed, origin) = (Bed::new().await, Memory::with(rows));
    let cache = origin.cache(&bed.db);
    for (id, lifetime) in [(0, -2..-1), (100, 60..96), (u64::MAX, 3000..3600)] {
        assert_eq!(cache.get(id).await.unwrap().unwrap().price, id);
        let key = format!("{}:{{c:Lease:{id}}}", bed.prefix);
        assert!(
            lifetime.contains(&run::<i64>(&bed.db, &["TTL", &key]).await),
            "{id}"
        );
    }
    cache.save(Lease::new(100, 0)).await.unwrap();
    assert!(!bed.keys().iter().any(|key| key.contains("Lease:100")));
}

#[tokio::test]
async fn a_load_outlives_the_caller_that_began_it() {
    let (bed, origin) = (
        Bed::new().await,
        Memory::with([pet(1, 1, "Rex"), pet(2, 1, "Max")]),
    );
    for call in 0..3 {
        let (cache, mut hold) = (origin.cache(&bed.db), origin.hold(Point::Read));
        let read = move |cache: Cache<Pet>| async move {
            match call {
                0 => cache.get((1, 1)).await.map(drop),
                1 => cache.get_many([(2, 1)]).await.map(drop),
                _ => cache.list(1).await.map(drop),
            }
        };
        let caller = hold.catch(read(cache.clone())).await;
        caller.abort();
        caller.await.unwrap_err();
        hold.go();
        read(cache).await.unwrap();
        assert_eq!(origin.loads().len() + origin.list_loads(), call + 1);
    }
}

#[tokio::test]
async fn a_refresh_that_outlasts_the_old_value_is_stored_and_that_value_still_ends() {
    #[cached(ttl = "1s", refresh = "1ms")]
    async fn price(db: &Db, #[skip] origin: &Memory<Product>) -> Result<u64, Fire> {
        Ok(origin.load(&1).await?.unwrap().price)
    }
    let (db, origin) = (Bed::new().await.db, Memory::with([product(1, 10)]));
    price(&db, &origin).await.unwrap();
    origin.put(product(1, 20));
    let mut hold = origin.hold(Point::Read);
    tokio::time::sleep(Duration::from_millis(5)).await;
    price(&db, &origin).await.unwrap();
    hold.reached().await;
    tokio::time::sleep(Duration::from_secs(1)).await;
    origin.put(product(1, 30));
    let (seen, ()) = tokio::join!(price(&db, &origin), async {
        eventually("it has missed", async || price::stats(&db).misses == 2).await;
        hold.go();
    });
    assert_eq!(seen, Ok(20));
}
