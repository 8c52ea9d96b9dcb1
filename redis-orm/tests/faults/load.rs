//! A mixed load of tables, caches and workflows, from two `Db`s.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use fastrand::Rng;
use redis_orm::{DbBuilder, Error};
use testkit::{eventually, within};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::caches::{self, Client, Versions};
use crate::clearing::Guests;
use crate::ledger::{Ledger, Outcome};
use crate::order::Stamps;
use crate::runs::{self, Runs};
use crate::tables::{self, Tables};

/// The activities that need Redis to keep what it is given, and then those that do not.
const DURABLE: [&str; 7] = [
    "count", "transfer", "churn", "stamp", "fill", "clear", "start",
];
const CACHED: [&str; 2] = ["cache write", "cache read"];

pub struct Load {
    shared: Arc<Shared>,
    clients: Vec<Client>,
    /// Whether the server accepts records and runs.
    pub durable: bool,
    /// Whether writes wait for every replica, so that no fault may lose an acknowledged one.
    replicated: bool,
    workers: JoinSet<redis_orm::Result<()>>,
    shutdown: CancellationToken,
    rng: Rng,
}

#[derive(Default)]
struct Shared {
    ledger: Ledger,
    tables: Tables,
    runs: Runs,
    stamps: Stamps,
    guests: Guests,
    stale_reads: AtomicU64,
    stopping: AtomicBool,
}

impl Load {
    /// A load whose writes wait for so many replicas, which is none or all that a primary has.
    pub async fn new(replicas: usize, builder: impl Fn() -> DbBuilder, seed: u64) -> Self {
        let (versions, mut clients) = (Versions::default(), Vec::new());
        for _ in 0..2 {
            let db = builder()
                .prefix("shop")
                .wait_for_replicas(replicas)
                .timeout(Duration::from_secs(2))
                .connect()
                .await
                .unwrap();
            clients.push(Client::new(db, versions.clone()));
        }
        let durable = match tables::set_up(&clients[0].db).await {
            Err(Error::Evictable { .. }) => false,
            set_up => set_up.map(|()| true).unwrap(),
        };
        let (mut workers, shutdown) = (JoinSet::new(), CancellationToken::new());
        for Client { db, .. } in clients.iter().filter(|_| durable) {
            workers.spawn(runs::work(db.clone(), shutdown.clone().cancelled_owned()));
        }
        Self {
            shared: Arc::default(),
            clients,
            durable,
            replicated: replicas > 0,
            workers,
            shutdown,
            rng: Rng::with_seed(seed),
        }
    }

    pub fn ledger(&self) -> &Ledger {
        &self.shared.ledger
    }

    /// Runs the load before, during and after `fault`, and then checks all that is stored. `fault`
    /// blocks its thread, and says whether the servers may have lost acknowledged writes.
    pub async fn endure(&mut self, fault: impl FnOnce() -> bool) {
        self.shared.stopping.store(false, SeqCst);
        let mut callers = JoinSet::new();
        self.shared.ledger.impatient.store(true, SeqCst);
        for client in &self.clients {
            for activity in self.activities() {
                callers.spawn(self.shared.clone().repeat(
                    activity,
                    client.clone(),
                    self.rng.fork(),
                ));
            }
        }
        self.make_progress().await;
        let lossy = tokio::task::block_in_place(fault);
        // A dropped write may still be on its way, and must have landed or failed before the checks.
        self.shared.ledger.impatient.store(false, SeqCst);
        self.make_progress().await;
        self.shared.stopping.store(true, SeqCst);
        within("every call ends", callers.join_all()).await;
        self.verify(lossy).await;
    }

    fn activities(&self) -> Vec<&'static str> {
        DURABLE
            .into_iter()
            .filter(|_| self.durable)
            .chain(CACHED)
            .collect()
    }

    /// Waits until every activity works, with the same `Db`s as ever.
    async fn make_progress(&self) {
        let done = |activity| self.ledger().count(activity, Outcome::Done);
        let goals: Vec<_> = self
            .activities()
            .into_iter()
            .map(|activity| (activity, done(activity) + 20))
            .collect();
        for (activity, goal) in goals {
            eventually(&format!("`{activity}` works"), async || {
                done(activity) >= goal
            })
            .await;
        }
    }

    async fn verify(&self, lossy: bool) {
        let (
            Shared {
                ledger,
                tables,
                runs,
                stamps,
                guests,
                stale_reads,
                ..
            },
            Client { db, .. },
        ) = (&*self.shared, &self.clients[0]);
        eventually("the servers answer", async || db.servers().await.is_ok()).await;
        let stale = stale_reads.swap(0, SeqCst);
        ledger.require(lossy || stale == 0, || {
            format!("{stale} cache reads were stale")
        });
        for client in self.clients.iter().filter(|_| lossy) {
            caches::clear(client).await;
        }
        let lossy = lossy && !self.replicated;
        if self.durable {
            tables.verify(db, ledger, lossy).await.unwrap();
            stamps.verify(db, ledger, lossy).await.unwrap();
            guests.verify(db, ledger, lossy).await.unwrap();
            runs.verify(db, ledger, lossy).await.unwrap();
        }
    }

    /// Stops the workers, and gives the violations.
    pub async fn finish(self) -> Vec<String> {
        self.shutdown.cancel();
        let has_had_hits = self.clients.iter().any(Client::has_had_hits);
        (self.ledger()).require(has_had_hits, || "a cache had no hit".to_owned());
        for ended in within("the workers stop", self.workers.join_all()).await {
            self.shared
                .ledger
                .require(ended.is_ok(), || format!("a worker failed: {ended:?}"));
        }
        self.shared.ledger.violations()
    }
}

impl Shared {
    async fn repeat(self: Arc<Self>, activity: &'static str, client: Client, mut rng: Rng) {
        let (db, ledger, rng) = (&client.db, &self.ledger, &mut rng);
        while !self.stopping.load(SeqCst) {
            match activity {
                "count" => self.tables.count(db, ledger, rng).await,
                "transfer" => tables::transfer(db, ledger, rng).await,
                "churn" => tables::churn(db, ledger, rng).await,
                "stamp" => self.stamps.stamp(db, ledger, rng).await,
                "fill" => self.guests.fill(db, ledger, rng).await,
                "clear" => self.guests.clear(db, ledger, rng).await,
                "start" => self.runs.start(db, ledger, rng).await,
                "cache write" => caches::write(&client, ledger, rng).await,
                _ => drop(self.stale_reads.fetch_add(
                    caches::read_is_stale(&client, ledger, rng).await.into(),
                    SeqCst,
                )),
            }
            // Runs are started no faster than two workers can finish them.
            let pause = if matches!(activity, "start" | "clear") {
                40
            } else {
                6
            };
            tokio::time::sleep(Duration::from_millis(rng.u64(..pause))).await;
        }
    }
}
