//! The load on a scope that is cleared while it is written.

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use fastrand::Rng;
use redis_orm::Result;
use redis_orm::prelude::*;

use crate::ledger::{Ledger, Outcome};

#[model(unique = "seat")]
struct Guest {
    id: u64,
    seat: u8,
}

#[derive(Default)]
pub struct Guests {
    next: AtomicU64,
    /// The first id since the last check.
    first: AtomicU64,
    /// The guests whose creation was acknowledged, and those that were so before a `clear` that succeeded began.
    created: Mutex<Vec<u64>>,
    cleared: Mutex<HashSet<u64>>,
}

fn hall(db: &Db) -> Db {
    db.scope("party").scope("hall")
}

impl Guests {
    pub async fn fill(&self, db: &Db, ledger: &Ledger, rng: &mut Rng) {
        let (id, seat) = (self.next.fetch_add(1, SeqCst), rng.u8(..));
        let guests = hall(db).table();
        if let (Outcome::Done, _) = ledger
            .call("fill", rng, guests.create(Guest { id, seat }))
            .await
        {
            self.created.lock().unwrap().push(id);
        }
    }

    pub async fn clear(&self, db: &Db, ledger: &Ledger, rng: &mut Rng) {
        let before = std::mem::take(&mut *self.created.lock().unwrap());
        match ledger.call("clear", rng, db.scope("party").clear()).await {
            (Outcome::Done, _) => self.cleared.lock().unwrap().extend(before),
            _ => self.created.lock().unwrap().extend(before),
        }
    }

    pub async fn verify(&self, db: &Db, ledger: &Ledger, lossy: bool) -> Result<()> {
        let (guests, next) = (hall(db).table::<Guest>(), self.next.load(SeqCst));
        let ids = self.first.swap(next, SeqCst)..next;
        let found: Vec<_> = guests.get_many(ids).await?.into_iter().flatten().collect();
        let listed = guests.all().ids().await?;
        let (cleared, mut seats) = (
            std::mem::take(&mut *self.cleared.lock().unwrap()),
            HashSet::new(),
        );
        for guest in found {
            let id = guest.id;
            ledger.require(lossy || !cleared.contains(&id), || {
                format!("guest {id} outlived a `clear`")
            });
            ledger.require(listed.contains(&id), || {
                format!("guest {id} is stored and not listed")
            });
            ledger.require(seats.insert(guest.seat), || {
                format!("guest {id} shares a seat")
            });
        }
        let problems = guests.check().await?;
        ledger.require(problems.is_empty(), || {
            format!("`check` found {problems:?}")
        });
        Ok(())
    }
}
