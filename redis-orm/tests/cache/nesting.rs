//! Loaders and writers that read caches themselves.

use std::pin::pin;
use std::sync::OnceLock;
use std::time::Duration;

use futures_util::future::{BoxFuture, try_join_all};
use redis_orm::prelude::*;
use serde::{Deserialize, Serialize};
use testkit::{Bed, eventually};
use tokio::sync::{Barrier, Semaphore};

use crate::origin::*;
use crate::queues::{cut_off, waits};

/// A cache whose loaders fail long before a lease would run out.
fn numbers(db: &Db, name: &str) -> ValueCache<u8, u8> {
    let cache = db.value_cache(name, Duration::from_secs(60));
    cache.timeout(Duration::from_secs(4))
}

async fn fetch(value: u8) -> Result<u8, Fire> {
    Ok(value)
}

async fn plus_one(
    read: impl Future<Output = redis_orm::Result<std::sync::Arc<u8>>>,
) -> redis_orm::Result<u8> {
    Ok(*read.await? + 1)
}

#[tokio::test]
async fn a_loader_that_reads_its_own_key_loads_for_itself() {
    let bed = Bed::new().await;
    for db in [bed.db.clone(), cut_off().await] {
        let (a, b) = (numbers(&db, "a"), numbers(&db, "b"));
        let direct = a.get_with(&1, plus_one(a.get_with(&1, fetch(1))));
        assert_eq!(*direct.await.unwrap(), 2);

        let inner = b.get_with(&2, plus_one(a.get_with(&2, fetch(1))));
        assert_eq!(*a.get_with(&2, plus_one(inner)).await.unwrap(), 3);

        let batch = a.get_many_with([3, 4], |_| async {
            let inner = b.get_with(&3, plus_one(a.get_with(&3, fetch(1))));
            plus_one(inner).await.map(|value| [(3, value)])
        });
        assert_eq!(*batch.await.unwrap()[&3], 3);
    }
    let stored = numbers(&bed.db, "a");
    assert_eq!(*stored.get_with(&1, fetch(0)).await.unwrap(), 2);
}

#[tokio::test]
async fn an_origin_that_reads_its_own_key_without_end_fails_with_the_reason() {
    #[cached(origin = Mirror, timeout = "4s")]
    #[derive(Debug, Serialize, Deserialize)]
    struct Echo {
        id: u8,
    }
    #[derive(Default)]
    struct Mirror(OnceLock<Cache<Echo>>);
    impl Origin<Echo> for Mirror {
        type Error = redis_orm::Error;

        #[allow(refining_impl_trait, reason = "a recursive future must be boxed")]
        fn load(&self, &id: &u8) -> BoxFuture<'_, redis_orm::Result<Option<Echo>>> {
            Box::pin(async move { self.0.get().unwrap().get(&id).await.map(|_| None) })
        }
    }
    for db in [Bed::new().await.db, cut_off().await] {
        let cache = db.cache::<Echo>(Mirror::default());
        cache.origin().0.set(cache.clone()).unwrap();
        let error = anyhow::Error::from(cache.get(&1).await.unwrap_err());
        assert!(format!("{error:#}").contains("its own key"), "{error:#}");
    }
}

#[tokio::test]
async fn loaders_of_different_keys_still_share_what_they_both_read() {
    let db = Bed::new().await.db;
    let (reports, origin) = (numbers(&db, "reports"), Memory::with([product(1, 10)]));
    let (products, mut hold) = (origin.cache(&db), origin.hold(Point::Read));
    let keys = [0, 1, 2, 3, 4];
    let report = |key| reports.get_with(key, async { products.get(&1).await.map(|_| 0) });
    let release = async {
        hold.reached().await;
        eventually("all have missed", async || products.stats().misses == 5).await;
        hold.go();
    };
    let (read, ()) = tokio::join!(try_join_all(keys.iter().map(report)), release);
    assert_eq!((read.unwrap().len(), origin.loads().len()), (5, 1));
}

#[tokio::test]
async fn two_loaders_that_read_each_others_keys_both_end() {
    let bed = Bed::new().await;
    for db in [bed.db.clone(), cut_off().await] {
        let db = with_short_leases(db);
        let [a, b] = ["a", "b"].map(|name| numbers(&db, name).timeout(Duration::from_secs(10)));
        let both_load = Barrier::new(2);
        let read = async |own: &ValueCache<u8, u8>, other: &ValueCache<u8, u8>| {
            let load = async {
                both_load.wait().await;
                plus_one(other.get_with(&1, fetch(1))).await
            };
            own.get_with(&1, load).await.unwrap();
        };
        tokio::join!(read(&a, &b), read(&b, &a));
    }
}

#[tokio::test]
async fn a_writer_that_reads_its_own_key_does_not_wait_for_a_reader_that_waits_for_it() {
    let cache = numbers(&Bed::new().await.db, "a");
    // The writer has the origin's only connection, which the reader's load waits for.
    let (writing, reading, connection) = (Semaphore::new(0), Semaphore::new(0), Semaphore::new(0));
    let write = cache.save_with(&1, async {
        writing.close();
        let _ = reading.acquire().await;
        let written = plus_one(cache.get_with(&1, fetch(1))).await;
        connection.close();
        written
    });
    let read = async {
        let _ = writing.acquire().await;
        let load = async {
            reading.close();
            let _ = connection.acquire().await;
            fetch(2).await
        };
        cache.get_with(&1, load).await
    };
    let (written, read) = tokio::join!(write, read);
    assert_eq!((*written.unwrap(), *read.unwrap()), (2, 2));
}

#[tokio::test]
async fn what_a_loader_reads_of_its_own_key_is_given_to_nobody_else() {
    let cache = numbers(&cut_off().await, "a");
    let go = Semaphore::new(0);
    let mut first = Box::pin(cache.get_many_with([1, 2], |_| async {
        let _ = go.acquire().await;
        cache.get_with(&1, fetch(99)).await?;
        std::future::pending::<redis_orm::Result<[(u8, u8); 0]>>().await
    }));
    let mut second = pin!(cache.get_with(&1, fetch(2)));
    assert!(waits(&mut first) && waits(&mut second));
    go.close();
    assert!(waits(&mut first));
    drop(first);
    assert_eq!(*second.await.unwrap(), 2);
}
