//! The load on caches: rows whose version only rises.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use fastrand::Rng;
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

/// For each row, its version in the origin, and that of the last write that has returned `Ok`.
#[derive(Clone, Default)]
pub struct Versions(Arc<[[(AtomicU64, AtomicU64); IDS]; GROUPS]>);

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

pub async fn write(cache: &Cache<Row>, ledger: &Ledger, rng: &mut Rng) {
    let (versions, group, id) = (cache.origin(), rng.usize(..GROUPS), rng.usize(..IDS));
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

/// Says whether the read was older than a write that had finished before it.
pub async fn read_is_stale(cache: &Cache<Row>, ledger: &Ledger, rng: &mut Rng) -> bool {
    let (group, id) = (rng.usize(..GROUPS), rng.usize(..IDS));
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
