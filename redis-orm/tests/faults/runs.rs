//! The load on workflows: a fan-out and a join whose result is known.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use fastrand::Rng;
use redis_orm::prelude::*;
use redis_orm::{Result, RunId};
use testkit::{PATIENCE, within};

use crate::ledger::{Ledger, Outcome};

struct Double {
    n: u64,
}

impl Job for Double {
    type Output = u64;

    async fn perform(self, cx: &JobContext) -> JobResult<u64> {
        cx.total_steps(2);
        cx.track_each("halves", [1, 2], |half| *half, |_| async { Ok(()) })
            .await?;
        Ok(self.n * 2)
    }
}

struct Sum {
    terms: Vec<u64>,
}

impl Job for Sum {
    type Output = u64;

    async fn perform(self, _: &JobContext) -> JobResult<u64> {
        Ok(self.terms.iter().sum())
    }
}

workflow! {
    #[job(retries = 0)]
    Arithmetic(n: u64);
    link Number(n);

    run Sum { terms: vec![n] } as first;
    run Double { n: item } as doubled after [first] for item in [first, 1, 2];
    run Sum { terms: vec![first, 1] } as plus after [first];
    run Sum { terms: [doubled, vec![plus]].concat() } as total after [doubled, plus];
}

#[derive(Default)]
pub struct Runs {
    acknowledged: Mutex<Vec<RunId>>,
    unknown: AtomicU64,
}

pub async fn work(db: Db, shutdown: impl Future) -> Result<()> {
    Worker::new(&db)
        .register::<Arithmetic>(())
        .concurrency(16)
        .lease(Duration::from_secs(3))
        .run_until(shutdown)
        .await
}

impl Runs {
    pub async fn start(&self, db: &Db, ledger: &Ledger, rng: &mut Rng) {
        let start = db
            .start(Arithmetic { n: rng.u64(..1000) })
            .priority(rng.i8(-1..=1));
        let (outcome, run) = ledger.call("start", rng, start).await;
        let in_doubt = matches!(outcome, Outcome::Unknown | Outcome::Dropped);
        self.unknown.fetch_add(in_doubt.into(), SeqCst);
        self.acknowledged
            .lock()
            .unwrap()
            .extend(run.map(|run| run.id()));
    }

    /// Waits for every stored run, checks it and deletes it.
    pub async fn verify(&self, db: &Db, ledger: &Ledger, lossy: bool) -> Result<()> {
        let mut stored = Vec::new();
        loop {
            let page = db.runs::<Arithmetic>().page().await?.rows;
            if page.is_empty() {
                break;
            }
            for summary in page {
                let run = db.run::<Arithmetic>(summary.id).await?;
                let Ok(monitor) = tokio::time::timeout(PATIENCE, run.wait()).await else {
                    panic!(
                        "a run never ended: {:#?}",
                        within("its monitor", run.monitor()).await
                    );
                };
                let (monitor, n, total) = (
                    monitor?,
                    run.input().await?.n,
                    run.output(Arithmetic::TOTAL).await?,
                );
                ledger.require(
                    monitor.status == RunStatus::Finished && total == Some(3 * n + 7),
                    || format!("{n} gave {total:?}: {monitor:?}"),
                );
                run.delete().await?;
                stored.push(summary.id);
            }
        }
        let (acknowledged, unknown) = (
            std::mem::take(&mut *self.acknowledged.lock().unwrap()),
            self.unknown.swap(0, SeqCst),
        );
        let missing = acknowledged
            .iter()
            .filter(|id| !stored.contains(id))
            .count();
        ledger.require(lossy || missing == 0, || {
            format!("{missing} runs that were started are missing")
        });
        let surplus = (stored.len() + missing - acknowledged.len()) as u64;
        ledger.require(surplus <= unknown, || {
            format!("{surplus} runs that were refused exist, and {unknown} were in doubt")
        });
        Ok(())
    }
}
