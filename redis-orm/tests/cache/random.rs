//! Readers and writers on several `Db`s, over an origin that is slow and fails at random.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use redis_orm::prelude::*;
use redis_orm::{Cached, Listed};
use serde::{Deserialize, Serialize};
use testkit::Bed;

use crate::origin::Fire;

type Key = (u64, u64);

const IDS: u64 = 3;

trait Row: Cached<Key = Key, Origin = Flaky> {
    fn new(key: Key, version: u64) -> Self;
    fn version(&self) -> u64;
}

macro_rules! rows {
    ($($name:ident: $($option:ident = $value:tt),*;)*) => {$(
        #[cached(origin = Flaky, $($option = $value),*)]
        #[derive(Serialize, Deserialize)]
        struct $name { group: u64, id: u64, version: u64 }

        impl Row for $name {
            fn new((group, id): Key, version: u64) -> Self {
                Self { group, id, version }
            }

            fn version(&self) -> u64 {
                self.version
            }
        }
    )*};
}
rows! {
    Plain: key = ["group", "id"];
    Element: list_by = "group";
}

/// What has happened to one key. Its version is the number of its commits.
#[derive(Default)]
struct History {
    version: u64,
    deleted_at: u64,
    /// The version of the last write that has returned `Ok`.
    finished: u64,
}

#[derive(Clone)]
struct Flaky(Arc<Mutex<(Rng, HashMap<Key, History>)>>);

impl Flaky {
    fn with<R>(&self, key: Key, f: impl FnOnce(&mut History) -> R) -> R {
        f(self.0.lock().unwrap().1.entry(key).or_default())
    }

    /// Waits a moment, and fails once in `odds`.
    async fn stumble(&self, odds: u32) -> Result<(), Fire> {
        let (pause, fails) = {
            let rng = &mut self.0.lock().unwrap().0;
            (rng.u64(..6), rng.u32(..odds) == 0)
        };
        if pause > 2 {
            tokio::time::sleep(Duration::from_millis(pause - 3)).await;
        }
        if fails { Err(Fire) } else { Ok(()) }
    }

    async fn read<T: Row>(&self, keys: impl Iterator<Item = Key>) -> Result<Vec<T>, Fire> {
        self.stumble(40).await?;
        let row = |key| {
            self.with(key, |row| {
                (row.version > row.deleted_at).then(|| T::new(key, row.version))
            })
        };
        let rows = keys.filter_map(row).collect();
        self.stumble(40).await.map(|()| rows)
    }

    async fn commit(&self, key: Key, deletes: bool) -> Result<u64, Fire> {
        self.stumble(150).await?;
        let version = self.with(key, |row| {
            row.version += 1;
            row.deleted_at = if deletes { row.version } else { row.deleted_at };
            row.version
        });
        COMMITTED.with(|committed| committed.set(version));
        self.stumble(150).await.map(|()| version)
    }
}

tokio::task_local! {
    /// The version that the current operation committed.
    static COMMITTED: std::cell::Cell<u64>;
}

impl<T: Row> Origin<T> for Flaky {
    type Error = Fire;

    async fn load(&self, key: &Key) -> Result<Option<T>, Fire> {
        Ok(self.read([*key].into_iter()).await?.pop())
    }
}

impl<T: Row> WriteOrigin<T> for Flaky {
    async fn create(&self, new: T) -> Result<T, Fire> {
        self.save(new).await
    }

    async fn save(&self, changed: T) -> Result<T, Fire> {
        Ok(T::new(
            changed.cache_key(),
            self.commit(changed.cache_key(), false).await?,
        ))
    }

    async fn delete(&self, key: &Key) -> Result<(), Fire> {
        self.commit(*key, true).await.map(drop)
    }
}

impl<T: Row + Listed<Owner = u64>> ListOrigin<T> for Flaky {
    async fn load_list(&self, group: &u64) -> Result<Vec<T>, Fire> {
        self.read((0..IDS).map(|id| (*group, id))).await
    }
}

/// Runs a read of `keys`, and checks it against the writes that finished before it began.
async fn check<T: Row>(
    origin: &Flaky,
    keys: &[Key],
    read: impl Future<Output = redis_orm::Result<Vec<Arc<T>>>>,
) {
    let floors: Vec<_> = keys
        .iter()
        .map(|key| origin.with(*key, |row| row.finished))
        .collect();
    let Ok(rows) = read.await else { return };
    for (key, floor) in keys.iter().zip(floors) {
        let row = rows.iter().find(|row| row.cache_key() == *key);
        let seen = row.map_or_else(
            || origin.with(*key, |row| row.deleted_at),
            |row| row.version(),
        );
        assert!(
            seen >= floor,
            "{key:?}: read version {seen} after {floor} had finished"
        );
    }
}

async fn operate<T: Row>(db: &Db, cache: &Cache<T>, key: Key, choice: u32) {
    let origin = cache.origin();
    let group: Vec<_> = (0..IDS).map(|id| (key.0, id)).collect();
    let written = match choice {
        0..6 => cache.save(T::new(key, 0)).await.is_ok(),
        6..8 => cache.delete(&key).await.is_ok(),
        8..10 => db
            .guard()
            .entry(cache, &key)
            .commit(origin.commit(key, false))
            .await
            .is_ok(),
        10..12 => origin.commit(key, false).await.is_ok() && cache.invalidate(&key).await.is_ok(),
        12..30 => {
            return check(origin, &group, async {
                Ok(cache.get_many(group.clone()).await?.into_values().collect())
            })
            .await;
        }
        _ => {
            return check(origin, &[key], async {
                Ok(cache.get(&key).await?.into_iter().collect())
            })
            .await;
        }
    };
    if written {
        origin.with(key, |row| {
            row.finished = row.finished.max(COMMITTED.with(std::cell::Cell::get))
        });
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn no_read_is_older_than_a_write_that_finished_before_it() {
    let bed = Bed::new().await;
    let [plain, listed] =
        [1, 2].map(|seed| Flaky(Arc::new(Mutex::new((Rng::with_seed(seed), HashMap::new())))));
    let (steps, mut tasks, mut caches) = (Arc::new(AtomicU64::new(0)), Vec::new(), Vec::new());
    for process in 0..3 {
        let db = bed.connect().await;
        let (rows, elements) = (
            db.cache::<Plain>(plain.clone()),
            db.cache::<Element>(listed.clone()),
        );
        caches.push((rows.clone(), elements.clone()));
        for task in 0..5 {
            let (db, rows, elements, steps) =
                (db.clone(), rows.clone(), elements.clone(), steps.clone());
            tasks.push(tokio::spawn(async move {
                let mut rng = Rng::with_seed(process * 10 + task);
                for _ in 0..500 {
                    // A failed write keeps its key out of the cache for a while, so the keys move on.
                    let key = (steps.fetch_add(1, SeqCst) / 150, rng.u64(..IDS));
                    let (kind, choice) = (rng.u8(..5), rng.u32(..70));
                    let patience = if rng.u8(..40) == 0 {
                        Duration::from_millis(1)
                    } else {
                        testkit::PATIENCE
                    };
                    let group: Vec<_> = (0..IDS).map(|id| (key.0, id)).collect();
                    let operation = async {
                        match kind {
                            0..2 => operate(&db, &rows, key, choice).await,
                            2..4 => operate(&db, &elements, key, choice).await,
                            _ => check(elements.origin(), &group, elements.list(key.0)).await,
                        }
                    };
                    let ended =
                        tokio::time::timeout(patience, COMMITTED.scope(0.into(), operation)).await;
                    assert!(ended.is_ok() || patience < testkit::PATIENCE);
                }
            }));
        }
    }
    futures_util::future::try_join_all(tasks).await.unwrap();
    assert!(
        caches
            .iter()
            .all(|(rows, elements)| rows.stats().hits > 50 && elements.stats().hits > 50)
    );
}
