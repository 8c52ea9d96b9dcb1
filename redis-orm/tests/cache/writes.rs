use std::error::Error as _;

use redis_orm::Error;
use testkit::{Bed, eventually};

use crate::origin::*;

#[tokio::test]
async fn a_write_caches_the_row_as_the_origin_stored_it() {
    let (bed, origin) = (Bed::new().await, Memory::<Product>::with([]));
    let cache = origin.cache(&bed.db);
    origin.alter(|row| row.price += 1);
    assert_eq!(cache.create(product(1, 10)).await.unwrap().price, 11);
    assert_eq!(price(&cache, 1).await, Some(11));
    cache.save(product(1, 20)).await.unwrap();
    assert_eq!(price(&cache, 1).await, Some(21));
    cache.delete(1).await.unwrap();
    assert_eq!((price(&cache, 1).await, origin.row(&1)), (None, None));
    assert!(origin.loads().is_empty());
}

#[tokio::test]
async fn batches_write_through() {
    let (bed, origin) = (Bed::new().await, Memory::<Product>::with([]));
    let cache = origin.cache(&bed.db);
    cache
        .create_many((1..=4).map(|id| product(id, 1)))
        .await
        .unwrap();
    cache
        .save_many([product(1, 2), product(2, 2)])
        .await
        .unwrap();
    cache.delete_many([2, 3]).await.unwrap();
    assert!(cache.save_many([]).await.unwrap().is_empty());
    let rows = cache.get_many(1..=4).await.unwrap();
    assert_eq!((rows.len(), rows[&1].price, rows[&4].price), (2, 2, 1));
    assert!(origin.loads().is_empty());
}

#[tokio::test]
async fn a_key_written_twice_in_a_batch_is_read_from_the_origin() {
    let (bed, origin) = (Bed::new().await, Memory::with([product(1, 5)]));
    let cache = origin.cache(&bed.db);
    let rows = vec![product(1, 4), product(1, 5), product(1, 6)];
    cache
        .save_many_with(&rows, async { Ok(rows.clone()) })
        .await
        .unwrap();
    assert_eq!(price(&cache, 1).await, Some(5));
}

#[tokio::test]
async fn a_writer_of_the_call_replaces_the_origin() {
    let (bed, origin) = (Bed::new().await, Memory::<Product>::with([]));
    let cache = origin.cache(&bed.db);
    cache
        .save_with(product(1, 5), async { Ok(product(1, 6)) })
        .await
        .unwrap();
    assert_eq!((price(&cache, 1).await, origin.row(&1)), (Some(6), None));
}

#[tokio::test]
async fn a_key_that_the_origin_assigns_loses_its_remembered_absence() {
    let (bed, origin) = (Bed::new().await, Memory::<Product>::with([]));
    let cache = origin.cache(&bed.db);
    assert_eq!(price(&cache, 7).await, None);
    origin.alter(|row| row.id = 7);
    let mut hold = origin.hold(Point::AfterCommit);
    let create = hold
        .catch({
            let cache = cache.clone();
            async move { cache.create(product(0, 1)).await }
        })
        .await;
    cache.save(product(7, 2)).await.unwrap();
    hold.go();
    assert_eq!(create.await.unwrap().unwrap().id, 7);
    assert_eq!(price(&cache, 7).await, Some(2));

    origin.alter(|row| row.id = 8);
    assert_eq!(cache.get_with(&8, async { Ok(None) }).await.unwrap(), None);
    cache.create(product(0, 3)).await.unwrap();
    assert_eq!(price(&cache, 8).await, Some(3));
}

#[tokio::test]
async fn a_write_that_fails_after_its_commit_leaves_no_old_value() {
    let (bed, origin) = (Bed::new().await, Memory::with([product(1, 10)]));
    let cache = origin.cache(&with_short_leases(bed.db));
    price(&cache, 1).await;
    origin.hold(Point::BeforeCommit).fail();
    let error = cache.save(product(1, 20)).await.unwrap_err();
    assert!(matches!(error, Error::Origin { .. }));
    assert_eq!(error.source().unwrap().downcast_ref(), Some(&Fire));
    assert_eq!(price(&cache, 1).await, Some(10));

    // The commit that was reported as failed lands after all.
    origin.put(product(1, 20));
    assert_eq!(price(&cache, 1).await, Some(20));
    eventually("the key is cached again", async || {
        price(&cache, 1).await.is_some() && cache.stats().hits > 0
    })
    .await;
}

#[tokio::test]
async fn invalidating_drops_entries() {
    let (bed, origin) = (Bed::new().await, Memory::<Product>::with([]));
    let cache = origin.cache(&bed.db);
    cache.get_many(1..=4).await.unwrap();
    (1..=4).for_each(|id| origin.put(product(id, 1)));
    cache.invalidate(&1).await.unwrap();
    cache.invalidate_many([2, 3]).await.unwrap();
    assert_eq!(cache.get_many(1..=4).await.unwrap().len(), 3);
}

#[tokio::test]
async fn a_guard_keeps_entries_of_several_caches_uncached_until_the_commit_ends() {
    let bed = Bed::new().await;
    let (products, pets) = (
        Memory::with([product(1, 10)]),
        Memory::with([pet(1, 1, "Rex")]),
    );
    let (product_cache, pet_cache) = (products.cache(&bed.db), pets.cache(&bed.db));
    let read = async || (price(&product_cache, 1).await, names(&pet_cache, 1).await);
    read().await;
    let guard = bed
        .db
        .guard()
        .entry(&product_cache, 1)
        .entry(&pet_cache, (1, 1));
    let commit = async {
        assert_eq!(read().await, (Some(10), vec!["Rex".to_owned()]));
        products.put(product(1, 20));
        pets.put(pet(1, 1, "Max"));
        assert_eq!(read().await, (Some(20), vec!["Max".to_owned()]));
        Ok::<_, Fire>("done")
    };
    assert_eq!(guard.commit(commit).await.unwrap(), "done");
    read().await;
    read().await;
    assert_eq!((products.loads().len(), pets.list_loads()), (4, 4));
}

#[tokio::test]
async fn the_writer_of_an_empty_batch_still_runs() {
    let (bed, origin) = (Bed::new().await, Memory::with([product(1, 10)]));
    let (cache, none) = (origin.cache(&bed.db), Vec::<Product>::new());
    price(&cache, 1).await;
    let write = async {
        origin.put(product(1, 20));
        Ok(vec![product(1, 20)])
    };
    cache.save_many_with(&none, write).await.unwrap();
    assert_eq!(price(&cache, 1).await, Some(20));
    let failed = cache.save_many_with(&none, async { Err(Fire) }).await;
    assert!(matches!(failed, Err(redis_orm::Error::Origin { .. })));
}

#[tokio::test]
async fn a_guard_with_no_entries_gives_the_outcome_of_its_commit() {
    let db = Bed::new().await.db;
    assert_eq!(
        db.guard().commit(async { Ok::<_, Fire>(7) }).await.unwrap(),
        7
    );
    let error = db
        .guard()
        .commit(async { Err::<(), _>(Fire) })
        .await
        .unwrap_err();
    assert!(matches!(&error, Error::Origin { source, .. } if source.is::<Fire>()));
}
