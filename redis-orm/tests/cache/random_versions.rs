//! Readers of entries that are tagged, follow a table, and are refreshed and served stale, beside all
//! that drops them. Keys are evicted at random, the origin is slow and fails, and some readers give up.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use redis_orm::prelude::*;
use serde::{Deserialize, Serialize};
use testkit::Bed;

use crate::origin::{Fire, run};

const ORGS: usize = 2;
const IDS: usize = 2;

#[model(shards = 2)]
struct Tally {
    id: usize,
    count: u64,
}

/// A number that only rises, and the highest that a change which has returned `Ok` gave it.
#[derive(Default)]
struct Rising {
    now: AtomicU64,
    finished: AtomicU64,
}

#[derive(Default)]
struct World {
    rng: Mutex<Option<Rng>>,
    rows: [[Rising; IDS]; ORGS],
    orgs: [Rising; ORGS],
    tallies: [Rising; ORGS],
}

impl World {
    /// The numbers that one entry is made of: its own, its organisation's, and the table's.
    fn parts(&self, org: usize, id: usize) -> [&Rising; 3] {
        [&self.rows[org][id], &self.orgs[org], &self.tallies[org]]
    }

    async fn stumble(&self) -> Result<(), Fire> {
        let roll = self
            .rng
            .lock()
            .unwrap()
            .get_or_insert(Rng::with_seed(1))
            .u64(..12);
        tokio::time::sleep(Duration::from_millis(roll % 3)).await;
        if roll < 2 { Err(Fire) } else { Ok(()) }
    }

    async fn load(&self, db: &Db, org: usize, id: usize) -> Result<[u64; 3], Fire> {
        let [row, of_org, _] = self.parts(org, id).map(|part| part.now.load(SeqCst));
        let tally = db.table::<Tally>().get(org).await.unwrap();
        self.stumble().await?;
        Ok([row, of_org, tally.map_or(0, |tally| tally.count)])
    }
}

#[cached(ttl = "8ms", refresh = "2ms", stale_if_error = "1h", tags = "org", reads = [Tally])]
async fn brief(
    db: &Db,
    #[skip] world: &Arc<World>,
    org: usize,
    id: usize,
) -> Result<[u64; 3], Fire> {
    world.load(db, org, id).await
}

#[cached(ttl = "1h", refresh = "5ms", near = 100, tags = "org", reads = [Tally])]
async fn near(
    db: &Db,
    #[skip] world: &Arc<World>,
    org: usize,
    id: usize,
) -> Result<[u64; 3], Fire> {
    world.load(db, org, id).await
}

#[cached(
    origin = Reports, key = ["org", "id"], tags = "org", reads = [Tally],
    ttl = "20ms", refresh = "2ms", stale_if_error = "1h"
)]
#[derive(Serialize, Deserialize)]
struct Report {
    org: usize,
    id: usize,
    parts: [u64; 3],
}

struct Reports(Db, Arc<World>);

impl Origin<Report> for Reports {
    type Error = Fire;

    async fn load(&self, &(org, id): &(usize, usize)) -> Result<Option<Report>, Fire> {
        let parts = self.1.load(&self.0, org, id).await?;
        Ok(Some(Report { org, id, parts }))
    }
}

fn reports(db: &Db, world: &Arc<World>) -> Cache<Report> {
    db.cache(Reports(db.clone(), world.clone()))
}

/// A reader that may give up, whose load then goes on without it.
async fn report(cache: Cache<Report>, key: (usize, usize), gives_up: bool) -> Option<[u64; 3]> {
    let patience = Duration::from_millis(if gives_up { 2 } else { 60_000 });
    let read = tokio::time::timeout(patience, cache.get(key));
    Some(read.await.ok()?.ok()?.unwrap().parts)
}

async fn change(db: &Db, world: &Arc<World>, (org, id): (usize, usize), way: u32) {
    let [row, of_org, tally] = world.parts(org, id);
    let raise = |part: &Rising| part.now.fetch_add(1, SeqCst) + 1;
    let commit = async |part| Ok::<_, Fire>(raise(part));
    let (part, reached) = match way {
        0 => {
            let reached = raise(row);
            brief::invalidate(db, org, id).await.unwrap();
            near::invalidate(db, org, id).await.unwrap();
            reports(db, world).invalidate((org, id)).await.unwrap();
            (row, reached)
        }
        1 => {
            let guard = db.guard().call(brief::entry(db, org, id));
            let guard = guard.call(near::entry(db, org, id));
            let guard = guard.entry(&reports(db, world), (org, id));
            (row, guard.commit(commit(row)).await.unwrap())
        }
        2 => {
            let reached = raise(of_org);
            db.invalidate_tag("org", org).await.unwrap();
            (of_org, reached)
        }
        3 => {
            let guard = db.guard().tag("org", org);
            (of_org, guard.commit(commit(of_org)).await.unwrap())
        }
        _ => {
            let update = db.table::<Tally>().update(org).add(Tally::COUNT, 1);
            (tally, update.await.unwrap().count)
        }
    };
    part.finished.fetch_max(reached, SeqCst);
}

/// Removes a key that expires, as a server that is short of memory might.
async fn evict(bed: &Bed, rng: &mut Rng) {
    let is_volatile = |key: &String| key.contains("{c") || key.ends_with(":version");
    if let Some(key) = rng.choice(Vec::from_iter(bed.keys().into_iter().filter(is_volatile))) {
        run::<()>(&bed.db, &["UNLINK", &key]).await;
    }
}

/// `near` promises to see its own process's changes at once, so it is read only where there is one.
async fn no_read_gives_what_was_dropped(processes: u64) -> (u64, u64, u64) {
    let (bed, world) = (Arc::new(Bed::new().await), Arc::new(World::default()));
    let tallies = (0..ORGS).map(|id| Tally { id, count: 0 });
    bed.db.table().create_many(tallies).await.unwrap();
    let (mut tasks, mut dbs) = (Vec::new(), Vec::new());
    for process in 0..processes {
        let db = bed.connect().await;
        // A failed load is tried again after a fifth of this.
        redis_orm::__private::cache::set_lease(&db, Duration::from_millis(100));
        dbs.push(db.clone());
        for task in 0..6 / processes {
            let (bed, db, world) = (bed.clone(), db.clone(), world.clone());
            tasks.push(tokio::spawn(async move {
                let mut rng = Rng::with_seed(process * 10 + task);
                for _ in 0..800 {
                    let (org, id, choice) = (rng.usize(..ORGS), rng.usize(..IDS), rng.u32(..150));
                    let floors = world.parts(org, id).map(|part| part.finished.load(SeqCst));
                    let mut read = None;
                    match choice {
                        0..5 => change(&db, &world, (org, id), choice).await,
                        5 => evict(&bed, &mut rng).await,
                        6..80 if processes == 1 => read = near(&db, &world, org, id).await.ok(),
                        80..115 => {
                            read = report(reports(&db, &world), (org, id), choice < 90).await
                        }
                        _ => read = brief(&db, &world, org, id).await.ok(),
                    }
                    if let Some(seen) = read {
                        let is_current =
                            seen.iter().zip(floors).all(|(seen, floor)| *seen >= floor);
                        assert!(is_current, "read {seen:?} after {floors:?} had finished");
                    }
                }
            }));
        }
    }
    futures_util::future::try_join_all(tasks).await.unwrap();
    let report_hits = |db| reports(db, &world).stats().hits;
    assert!(dbs.iter().map(report_hits).sum::<u64>() > 20);
    let sum = |count: fn(&Db) -> u64| dbs.iter().map(count).sum();
    (
        sum(|db| brief::stats(db).hits),
        sum(|db| brief::stats(db).stale),
        sum(|db| near::stats(db).hits),
    )
}

#[tokio::test(flavor = "multi_thread")]
async fn no_read_in_any_process_gives_what_was_dropped() {
    let (hits, stale, _) = no_read_gives_what_was_dropped(3).await;
    assert!(hits > 50 && stale > 5, "{hits} {stale}");
}

#[tokio::test(flavor = "multi_thread")]
async fn no_read_from_memory_gives_what_this_process_dropped() {
    let (_, _, hits) = no_read_gives_what_was_dropped(1).await;
    assert!(hits > 50, "{hits}");
}
