//! The load on caches: rows whose version only rises, and functions over those rows and a table.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use fastrand::Rng;
use redis_orm::Error;
use redis_orm::prelude::*;
use serde::{Deserialize, Serialize};

use crate::ledger::{Ledger, Outcome};

const GROUPS: usize = 8;
const IDS: usize = 4;

#[cached(origin = Versions, list_by = "group")]
#[derive(Serialize, Deserialize)]
pub struct Row {
    group: usize,
    id: usize,
    version: u64,
}

/// A version in the origin, and that of the last write that has returned `Ok`.
type Version = (AtomicU64, AtomicU64);

/// The version of each row, and each group's own, which is its epoch.
#[derive(Clone, Default)]
pub struct Versions(Arc<[[Version; IDS]; GROUPS]>, Arc<[Version; GROUPS]>);

impl Versions {
    fn row(&self, group: usize, id: usize) -> Row {
        Row {
            group,
            id,
            version: self.0[group][id].0.load(SeqCst),
        }
    }
}

impl Origin<Row> for Versions {
    type Error = Infallible;

    async fn load(&self, &(group, id): &(usize, usize)) -> Result<Option<Row>, Infallible> {
        let row = self.row(group, id);
        tokio::task::yield_now().await;
        Ok(Some(row))
    }
}

impl ListOrigin<Row> for Versions {
    async fn load_list(&self, &group: &usize) -> Result<Vec<Row>, Infallible> {
        let rows = (0..IDS).map(|id| self.row(group, id)).collect();
        tokio::task::yield_now().await;
        Ok(rows)
    }
}

#[model]
struct Tally {
    id: u8,
    count: u64,
}

async fn tally(db: &Db) -> redis_orm::Result<u64> {
    let tally = db.table::<Tally>().get(0).await?;
    Ok(tally.map_or(0, |tally| tally.count))
}

/// A group's epoch and the tally. One call in eight fails.
#[cached(ttl = "200ms", refresh = "20ms", stale_if_error = "1m", tags = ["group"], reads = [Tally])]
async fn summary(db: &Db, #[skip] versions: &Versions, group: usize) -> Result<[u64; 2], ()> {
    let epoch = versions.1[group].0.load(SeqCst);
    let tally = tally(db).await.map_err(drop)?;
    (fastrand::u8(..8) > 0).then_some([epoch, tally]).ok_or(())
}

/// The same from memory, where a process is promised only its own changes at once.
#[cached(near = 100, refresh = "100ms", tags = ["group"], reads = [Tally])]
async fn near_summary(db: &Db, #[skip] versions: &Versions, group: usize) -> Result<[u64; 2], ()> {
    summary(db, versions, group).await
}

/// One process's handles.
#[derive(Clone)]
pub struct Client {
    pub db: Db,
    cache: Cache<Row>,
    /// The highest epoch of each group, and the highest tally, that a write from here has confirmed.
    own: Arc<([AtomicU64; GROUPS], AtomicU64)>,
}

impl Client {
    pub fn new(db: Db, versions: Versions) -> Self {
        Self {
            cache: db.cache(versions),
            own: Arc::default(),
            db,
        }
    }

    /// Whether each cache has had hits, without which no read could have been stale.
    pub fn has_had_hits(&self) -> bool {
        let functions = [summary::stats(&self.db), near_summary::stats(&self.db)];
        self.cache.stats().hits > 0 && functions.iter().all(|stats| stats.hits > 0)
    }
}

/// Drops what the servers may have brought back.
pub async fn clear(Client { db, cache, own }: &Client) {
    // The tally may have gone back too.
    own.1.store(0, SeqCst);
    cache.clear().await.unwrap();
    summary::clear(db).await.unwrap();
    near_summary::clear(db).await.unwrap();
}

pub async fn write(client: &Client, ledger: &Ledger, rng: &mut Rng) {
    let cache = &client.cache;
    let (versions, group, id) = (cache.origin(), rng.usize(..GROUPS), rng.usize(..IDS));
    match rng.u8(..20) {
        0..3 => return raise_epoch(client, group, ledger, rng).await,
        3 => return raise_tally(client, ledger, rng).await,
        _ => {}
    }
    let (stored, finished) = &versions.0[group][id];
    let commit = async {
        Ok(Row {
            group,
            id,
            version: stored.fetch_add(1, SeqCst) + 1,
        })
    };
    let save = cache.save_with(versions.row(group, id), commit);
    if let (_, Some(row)) = ledger.call("cache write", rng, save).await {
        finished.fetch_max(row.version, SeqCst);
    }
}

async fn raise_epoch(client: &Client, group: usize, ledger: &Ledger, rng: &mut Rng) {
    let (db, versions) = (&client.db, client.cache.origin());
    let ((stored, finished), guarded) = (&versions.1[group], rng.bool());
    let raise = || stored.fetch_add(1, SeqCst) + 1;
    let write = async {
        if guarded {
            let commit = async { Ok::<_, Infallible>(raise()) };
            return db.guard().tag("group", group).commit(commit).await;
        }
        let epoch = raise();
        db.invalidate_tag("group", group).await.map(|()| epoch)
    };
    if let (_, Some(epoch)) = ledger.call("tag write", rng, write).await {
        finished.fetch_max(epoch, SeqCst);
        client.own.0[group].fetch_max(epoch, SeqCst);
    }
}

async fn raise_tally(client: &Client, ledger: &Ledger, rng: &mut Rng) {
    let tallies = client.db.table::<Tally>();
    let write = async {
        match tallies.update(0).add(Tally::COUNT, 1).await {
            Err(Error::NotFound { .. }) => tallies.create(Tally { id: 0, count: 1 }).await,
            raised => raised,
        }
    };
    if let (_, Some(tally)) = ledger.call("tally write", rng, write).await {
        client.own.1.fetch_max(tally.count, SeqCst);
    }
}

/// Says whether the read was older than a write that had finished before it.
pub async fn read_is_stale(client: &Client, ledger: &Ledger, rng: &mut Rng) -> bool {
    let Client { db, cache, own } = client;
    let (versions, group, id) = (cache.origin(), rng.usize(..GROUPS), rng.usize(..IDS));
    if rng.u8(..3) > 0 {
        let is_near = rng.bool();
        let floors = match is_near {
            true => [own.0[group].load(SeqCst), own.1.load(SeqCst)],
            false => [
                versions.1[group].1.load(SeqCst),
                tally(db).await.unwrap_or(0),
            ],
        };
        let read = async {
            Ok(match is_near {
                true => near_summary(db, versions, group).await.ok(),
                false => summary(db, versions, group).await.ok(),
            })
        };
        let seen = ledger.call("function read", rng, read).await.1.flatten();
        return seen.is_some_and(|seen| seen[0] < floors[0] || seen[1] < floors[1]);
    }
    let floors = cache.origin().0[group]
        .each_ref()
        .map(|(_, finished)| finished.load(SeqCst));
    let expected = if rng.bool() { IDS } else { 1 };
    let read = async {
        match expected {
            IDS => cache.list(group).await,
            _ => cache.get(&(group, id)).await.map(Vec::from_iter),
        }
    };
    let (outcome, rows) = ledger.call("cache read", rng, read).await;
    let count = rows.as_ref().map(Vec::len);
    ledger.require(
        outcome == Outcome::Dropped || count == Some(expected),
        || format!("a cache read gave {count:?} rows"),
    );
    rows.iter()
        .flatten()
        .any(|row| row.version < floors[row.id])
}
