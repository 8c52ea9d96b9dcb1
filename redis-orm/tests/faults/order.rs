//! The load that checks the order of writes. Each record is written twice and then left alone, so no
//! later write hides one that was lost or that landed late.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use fastrand::Rng;
use futures_util::future::join_all;
use redis_orm::Result;
use redis_orm::prelude::*;

use crate::ledger::{Ledger, Outcome};

/// Enough for a client's writes to share calls.
const AT_ONCE: usize = 12;

#[model]
struct Stamp {
    id: u64,
    number: u8,
}

#[derive(Default)]
pub struct Stamps {
    next_id: AtomicU64,
    /// Each record's id, and the last number whose write was acknowledged.
    acknowledged: Mutex<Vec<(u64, u8)>>,
}

impl Stamps {
    /// Writes 1 and then 2 to some new records.
    pub async fn stamp(&self, db: &Db, ledger: &Ledger, rng: &mut Rng) {
        let stamps = db.table::<Stamp>();
        let writers = (0..AT_ONCE).map(|_| rng.fork()).map(async |mut rng| {
            let (id, mut last) = (self.next_id.fetch_add(1, SeqCst), None);
            for number in 1..=2 {
                let write = stamps.upsert(Stamp { id, number });
                if let (Outcome::Done, _) = ledger.call("stamp", &mut rng, write).await {
                    last = Some((id, number));
                }
            }
            self.acknowledged.lock().unwrap().extend(last);
        });
        join_all(writers).await;
    }

    pub async fn verify(&self, db: &Db, ledger: &Ledger, lossy: bool) -> Result<()> {
        let acknowledged = std::mem::take(&mut *self.acknowledged.lock().unwrap());
        let (stamps, mut lost, mut setbacks) = (db.table::<Stamp>(), 0, 0);
        for some in acknowledged.chunks(1000) {
            let stored = stamps.get_many(some.iter().map(|(id, _)| id)).await?;
            for (stored, (_, number)) in stored.iter().zip(some) {
                match stored {
                    Some(stamp) => setbacks += usize::from(stamp.number < *number),
                    None => lost += 1,
                }
            }
        }
        ledger.require(lossy || lost + setbacks == 0, || {
            format!("{lost} records were lost, and {setbacks} went back to an earlier write")
        });
        stamps.delete_all().await.map(drop)
    }
}
