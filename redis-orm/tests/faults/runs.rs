//! The load on workflows: graphs whose results are known, with limits, a child and a signal. They are started in
//! several scopes, and some in transactions.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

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
    #[job(limit(key = n % 8, concurrent = 2))]
    run Double { n: item } as doubled after [first] for item in [first, 1, 2];
    start Increment { n: first } as plus after [first];
    run Sum { terms: [doubled, vec![plus]].concat() } as total after [doubled, plus];
    wait u64 as echo timeout "20ms";
}

workflow! {
    Increment(n: u64);
    run Sum { terms: vec![n, 1] } as sum;
    output sum;
}

/// It is created in the transaction that starts its run.
#[model]
struct Stub {
    id: String,
}

/// The root, and two scopes.
fn scopes(db: &Db) -> [Db; 3] {
    [
        db.clone(),
        db.scope("east"),
        db.scope("west").scope("north"),
    ]
}

#[derive(Default)]
pub struct Runs {
    acknowledged: Mutex<Vec<RunId>>,
    /// The runs whose signals were acknowledged.
    signalled: Mutex<Vec<RunId>>,
    /// The runs whose transactions were sent, however those ended.
    posted: Mutex<Vec<RunId>>,
    unknown: AtomicU64,
}

pub async fn work(db: Db, shutdown: impl Future) -> Result<()> {
    Worker::new(&db)
        .with_scopes()
        .register::<Arithmetic>(())
        .register::<Increment>(())
        .concurrency(16)
        .lease(Duration::from_secs(3))
        .run_until(shutdown)
        .await
}

impl Runs {
    pub async fn start(&self, db: &Db, ledger: &Ledger, rng: &mut Rng) {
        let (db, n) = (&scopes(db)[rng.usize(..3)], rng.u64(..1000));
        if rng.u8(..3) == 0 {
            let mut tx = db.transaction();
            let run = tx.start(Arithmetic { n });
            tx.create(
                &db.table(),
                Stub {
                    id: run.to_string(),
                },
            );
            self.posted.lock().unwrap().push(run);
            let (outcome, _) = ledger.call("start", rng, tx.commit()).await;
            return self
                .acknowledged
                .lock()
                .unwrap()
                .extend((outcome == Outcome::Done).then_some(run));
        }
        let start = db.start(Arithmetic { n }).priority(rng.i8(-1..=1));
        let (outcome, run) = ledger.call("start", rng, start).await;
        let in_doubt = matches!(outcome, Outcome::Unknown | Outcome::Dropped);
        self.unknown.fetch_add(in_doubt.into(), SeqCst);
        let Some(run) = run else { return };
        self.acknowledged.lock().unwrap().push(run.id());
        if run.signal(Arithmetic::ECHO, n).await.is_ok() {
            self.signalled.lock().unwrap().push(run.id());
        }
    }

    /// Waits for every stored run, checks it and deletes it.
    pub async fn verify(&self, db: &Db, ledger: &Ledger, lossy: bool) -> Result<()> {
        let [acknowledged, signalled, posted] = [&self.acknowledged, &self.signalled, &self.posted]
            .map(|ids| std::mem::take(&mut *ids.lock().unwrap()));
        let (mut stored, mut stubs) = (Vec::new(), Vec::new());
        for db in scopes(db) {
            stubs.extend(take_stubs(&db, ledger, lossy).await?);
            while let Some(summary) = db.runs::<Arithmetic>().limit(1).page().await?.rows.pop() {
                let run = db.run::<Arithmetic>(summary.id).await?;
                check(&run, ledger, !lossy && signalled.contains(&run.id())).await?;
                run.delete().await?;
                stored.push(run.id());
            }
            let orphans = db.runs::<Increment>().count().await?;
            ledger.require(orphans == 0, || {
                format!("{orphans} children outlived their parents")
            });
        }
        let missing = acknowledged
            .iter()
            .filter(|id| !stored.contains(id))
            .count();
        ledger.require(lossy || missing == 0, || {
            format!("{missing} runs that were started are missing")
        });
        let torn = posted
            .iter()
            .filter(|id| stored.contains(id) != stubs.contains(id))
            .count();
        ledger.require(lossy || torn == 0, || {
            format!("{torn} transactions have a run or a record, but not both")
        });
        let is_surplus = |id: &&RunId| !acknowledged.contains(id) && !posted.contains(id);
        let (surplus, unknown) = (
            stored.iter().filter(is_surplus).count() as u64,
            self.unknown.swap(0, SeqCst),
        );
        ledger.require(surplus <= unknown, || {
            format!("{surplus} runs that were refused exist, and {unknown} were in doubt")
        });
        Ok(())
    }
}

/// Deletes the stubs, each once its run is there, and gives the runs' ids.
async fn take_stubs(db: &Db, ledger: &Ledger, lossy: bool) -> Result<Vec<RunId>> {
    let (stubs, mut ids) = (db.table::<Stub>(), Vec::new());
    // A worker delivers the start of a caller that gave up within ten seconds.
    let deadline = Instant::now()
        + if lossy {
            Duration::from_secs(15)
        } else {
            PATIENCE
        };
    while let Some(stub) = stubs.all().first().await? {
        while db.run::<Arithmetic>(&stub.id).await.is_err() && Instant::now() < deadline {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        ledger.require(lossy || Instant::now() < deadline, || {
            format!("run {} never came", stub.id)
        });
        ids.push(stub.id.parse()?);
        stubs.delete(&stub.id).await?;
    }
    Ok(ids)
}

async fn check(run: &Run<Arithmetic>, ledger: &Ledger, was_signalled: bool) -> Result<()> {
    let Ok(monitor) = tokio::time::timeout(PATIENCE, run.wait()).await else {
        panic!(
            "a run never ended: {:#?}",
            within("its monitor", run.monitor()).await
        );
    };
    let (monitor, n) = (monitor?, run.input().await?.n);
    let (total, echo) = (
        run.output(Arithmetic::TOTAL).await?,
        run.output(Arithmetic::ECHO).await?,
    );
    let children = run.children(None, 2).await?.rows.len();
    let is_right =
        total == Some(3 * n + 7) && children == 1 && (!was_signalled || echo == Some(Some(n)));
    ledger.require(monitor.status == RunStatus::Finished && is_right, || {
        format!("{n} gave {total:?} and {echo:?}, with {children} children: {monitor:?}")
    });
    Ok(())
}
