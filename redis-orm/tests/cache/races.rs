use std::time::Duration;

use futures_util::future::join_all;
use redis_orm::Origin;
use testkit::{Bed, eventually, within};

use crate::origin::*;

#[tokio::test]
async fn a_slow_load_cannot_restore_an_old_price() {
    let (bed, origin) = (Bed::new().await, Memory::with([product(1, 10)]));
    let (reader, writer) = (origin.cache(&bed.db), origin.cache(&bed.connect().await));
    let mut hold = origin.hold(Point::Read);
    let slow = hold.catch(price(&reader, 1)).await;
    writer.save(product(1, 20)).await.unwrap();
    assert_eq!(price(&reader, 1).await, Some(20));
    hold.go();
    assert_eq!(slow.await.unwrap(), Some(10));
    assert_eq!(price(&reader, 1).await, Some(20));
}

#[tokio::test]
async fn the_load_that_began_after_an_invalidation_is_the_one_cached() {
    let (bed, origin) = (Bed::new().await, Memory::with([product(1, 10)]));
    let cache = origin.cache(&bed.db);
    let (mut first_hold, mut second_hold) = (origin.hold(Point::Read), origin.hold(Point::Read));
    let first = first_hold.catch(price(&cache, 1)).await;
    origin.put(product(1, 20));
    cache.invalidate(&1).await.unwrap();
    let second = second_hold.catch(price(&cache, 1)).await;
    first_hold.go();
    first.await.unwrap();
    let third = tokio::spawn(price(&cache, 1));
    eventually("the third has looked", async || {
        cache.stats().hits + cache.stats().misses == 3
    })
    .await;
    second_hold.go();
    assert_eq!(third.await.unwrap(), Some(20));
    assert_eq!(second.await.unwrap(), Some(20));
    assert_eq!(
        (price(&cache, 1).await, origin.loads().len()),
        (Some(20), 2)
    );
}

#[tokio::test]
async fn overlapping_writers_leave_what_the_origin_has() {
    let (bed, origin) = (Bed::new().await, Memory::with([product(1, 10)]));
    let (a, b) = (origin.cache(&bed.db), origin.cache(&bed.connect().await));
    for (point, last) in [(Point::AfterCommit, 30), (Point::BeforeCommit, 20)] {
        let mut hold = origin.hold(point);
        let slow = hold.catch(save(&a, product(1, 20))).await;
        b.save(product(1, 30)).await.unwrap();
        hold.go();
        slow.await.unwrap().unwrap();
        assert_eq!(price(&b, 1).await, Some(last));
    }
}

#[tokio::test]
async fn a_writer_does_not_publish_while_another_may_still_commit() {
    let (bed, origin) = (Bed::new().await, Memory::with([product(1, 10)]));
    let cache = origin.cache(&bed.db);
    let mut before = origin.hold(Point::BeforeCommit);
    let doomed = before.catch(save(&cache, product(1, 20))).await;
    cache.save(product(1, 30)).await.unwrap();
    let mut after = origin.hold(Point::AfterCommit);
    before.go();
    after.reached().await;
    doomed.abort();
    assert_eq!(price(&cache, 1).await, Some(20));
}

#[tokio::test]
async fn concurrent_misses_load_once_and_another_takes_over_from_a_failure() {
    for ending in ["fail", "panic", "cancel"] {
        let (bed, origin) = (Bed::new().await, Memory::with([product(1, 10)]));
        let (here, there) = (origin.cache(&bed.db), origin.cache(&bed.connect().await));
        let mut hold = origin.hold(Point::Read);
        let loader = hold
            .catch({
                // Unlike the origin's own load, this one ends with its caller.
                let cache = here.clone();
                async move { cache.get_with(1, cache.origin().load(&1)).await }
            })
            .await;
        let key = format!("{}:{{c:Product:1}}", bed.prefix);
        let waiters: Vec<_> = (0..20)
            .flat_map(|_| [&here, &there])
            .map(|cache| tokio::spawn(price(cache, 1)))
            .collect();
        eventually("all have missed", async || {
            here.stats().misses + there.stats().misses == 41
        })
        .await;
        // With its deadline far off, only the loader's giving it back frees the lease.
        let lease: String = run(&bed.db, &["GET", &key]).await;
        run::<()>(&bed.db, &["SET", &key, &format!("{lease}9")]).await;
        match ending {
            "fail" => hold.fail(),
            "panic" => hold.panic(),
            _ => loader.abort(),
        }
        assert!(!matches!(loader.await, Ok(Ok(_))));
        assert!(
            within("the waiters end", join_all(waiters))
                .await
                .into_iter()
                .all(|price| price.unwrap() == Some(10))
        );
        assert_eq!(origin.loads().len(), 2, "{ending}");
    }
}

#[tokio::test]
async fn a_load_and_a_write_that_outlast_a_lease_keep_their_place() {
    let (bed, origin) = (
        Bed::new().await,
        Memory::with([product(1, 10), product(2, 10)]),
    );
    let [here, there] =
        [bed.connect().await, bed.connect().await].map(|db| origin.cache(&with_short_leases(db)));
    let (mut reading, mut writing) = (origin.hold(Point::Read), origin.hold(Point::BeforeCommit));
    let load = reading.catch(price(&here, 1)).await;
    let write = writing.catch(save(&here, product(2, 20))).await;
    let waiter = tokio::spawn(price(&there, 1));
    tokio::time::sleep(LEASE * 3 / 2).await;
    assert_eq!(price(&there, 2).await, Some(10));
    reading.go();
    writing.go();
    assert_eq!(
        (load.await.unwrap(), waiter.await.unwrap()),
        (Some(10), Some(10))
    );
    write.await.unwrap().unwrap();
    assert_eq!(price(&there, 2).await, Some(20));
    assert_eq!(origin.loads(), [[1], [2]]);
}

#[tokio::test]
async fn a_batch_stores_all_but_the_key_that_was_invalidated_under_it() {
    let (bed, origin) = (
        Bed::new().await,
        Memory::with((1..=4).map(|id| product(id, 1))),
    );
    let cache = origin.cache(&bed.db);
    cache.get_many([1, 2]).await.unwrap();
    let mut hold = origin.hold(Point::Read);
    let batch = hold
        .catch({
            let cache = cache.clone();
            async move { cache.get_many([2, 3, 4]).await }
        })
        .await;
    origin.put(product(4, 2));
    cache.invalidate(&4).await.unwrap();
    hold.go();
    assert_eq!(batch.await.unwrap().unwrap().len(), 3);
    assert!(!bed.keys().iter().any(|key| key.contains("Product:4")));
    assert_eq!(
        (price(&cache, 3).await, price(&cache, 4).await),
        (Some(1), Some(2))
    );
    assert_eq!(origin.loads(), [vec![1, 2], vec![3, 4], vec![4]]);
}

#[tokio::test]
async fn a_batch_loads_its_own_misses_and_waits_for_those_of_another() {
    let (bed, origin) = (
        Bed::new().await,
        Memory::with((1..=2).map(|id| product(id, id))),
    );
    let cache = origin.cache(&bed.db);
    let mut hold = origin.hold(Point::Read);
    hold.catch(price(&cache, 1)).await;
    let release = async {
        eventually("the batch has loaded", async || origin.loads().len() == 2).await;
        hold.go();
    };
    let (rows, ()) = tokio::join!(cache.get_many([1, 2]), release);
    assert_eq!(rows.unwrap().len(), 2);
    assert_eq!(origin.loads(), [[1], [2]]);
}

#[tokio::test]
async fn clearing_drops_one_cache_and_its_loads_in_flight() {
    let (bed, origin) = (
        Bed::new().await,
        Memory::with((1..=3).map(|id| product(id, 1))),
    );
    let pets = Memory::with([pet(1, 1, "Rex")]);
    let (cache, other) = (origin.cache(&bed.db), pets.cache(&bed.db));
    price(&cache, 1).await;
    names(&other, 1).await;
    let (mut reading, mut writing) = (origin.hold(Point::Read), origin.hold(Point::AfterCommit));
    let load = reading.catch(price(&cache, 2)).await;
    let write = writing.catch(save(&cache, product(3, 9))).await;
    (1..=3).for_each(|id| origin.put(product(id, 2)));
    cache.clear().await.unwrap();
    reading.go();
    writing.go();
    load.await.unwrap();
    write.await.unwrap().unwrap();
    assert!(
        cache
            .get_many(1..=3)
            .await
            .unwrap()
            .values()
            .all(|row| row.price == 2)
    );
    names(&other, 1).await;
    assert_eq!(pets.list_loads(), 1);
}

#[tokio::test]
async fn a_reader_whose_leases_keep_being_dropped_still_gets_an_answer() {
    let (bed, origin) = (Bed::new().await, Memory::with([product(1, 10)]));
    let (cache, key) = (
        origin.cache(&bed.db),
        format!("{}:{{c:Product:1}}", bed.prefix),
    );
    let lease =
        async |n: u64| run::<()>(&bed.db, &["SET", &key, &format!("1l{n:012}9999999999999")]).await;
    lease(0).await;
    let reader = tokio::spawn(price(&cache, 1));
    for n in 1..1000 {
        if reader.is_finished() {
            break;
        }
        lease(n).await;
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    assert!(reader.is_finished());
}
