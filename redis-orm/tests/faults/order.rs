//! The load that checks the order of writes: each record has one writer, whose numbers only rise.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use fastrand::Rng;
use futures_util::future::join_all;
use redis_orm::Result;
use redis_orm::prelude::*;

use crate::ledger::{Ledger, Outcome};

/// Enough for a client's writes to share calls.
const PER_CLIENT: usize = 12;

#[model]
struct Stamp {
    id: usize,
    number: u64,
}

#[derive(Default)]
pub struct Stamps {
    next: AtomicU64,
    /// For each record, the last number whose write was acknowledged.
    acknowledged: [AtomicU64; 2 * PER_CLIENT],
    /// How often a record was found with a lower one.
    setbacks: AtomicU64,
}

impl Stamps {
    /// Reads each of a client's records, and writes it twice.
    pub async fn stamp(&self, db: &Db, client: usize, ledger: &Ledger, rng: &mut Rng) {
        let stamps = db.table::<Stamp>();
        let ids = client * PER_CLIENT..(client + 1) * PER_CLIENT;
        let writers = ids.map(|id| (id, rng.fork())).map(async |(id, mut rng)| {
            _ = self.look_for_setback(&stamps, id).await;
            for _ in 0..2 {
                let number = self.next.fetch_add(1, SeqCst);
                let write = stamps.upsert(Stamp { id, number });
                if let (Outcome::Done, _) = ledger.call("stamp", &mut rng, write).await {
                    self.acknowledged[id].store(number, SeqCst);
                }
            }
        });
        join_all(writers).await;
    }

    async fn look_for_setback(&self, stamps: &Table<Stamp>, id: usize) -> Result<()> {
        let stored = stamps.get(id).await?.map_or(0, |stamp| stamp.number);
        let is_setback = stored < self.acknowledged[id].load(SeqCst);
        self.setbacks.fetch_add(is_setback.into(), SeqCst);
        Ok(())
    }

    pub async fn verify(&self, db: &Db, ledger: &Ledger, lossy: bool) -> Result<()> {
        for (id, acknowledged) in self.acknowledged.iter().enumerate() {
            self.look_for_setback(&db.table(), id).await?;
            acknowledged.store(0, SeqCst);
        }
        let setbacks = self.setbacks.swap(0, SeqCst);
        ledger.require(lossy || setbacks == 0, || {
            format!("{setbacks} records went back to an earlier write")
        });
        Ok(())
    }
}
