use std::future::pending;
use std::sync::{Arc, Mutex};

use redis_orm::prelude::*;
use testkit::{Proxy, Server, eventually, within};

/// Whether the worker is the one that misbehaves as its run's `fate` says, and the steps that it has done.
#[derive(Clone, Default)]
struct World {
    troubled: bool,
    steps: Arc<Mutex<Vec<(String, u32)>>>,
}

struct Count {
    world: World,
    fate: String,
}

impl Job for Count {
    type Output = u64;

    async fn perform(self, cx: &JobContext) -> JobResult<u64> {
        cx.total_steps(4);
        let Self { world, fate } = &self;
        let step = |n: u32| async move {
            if world.troubled && fate == "crashed" && n == 3 {
                pending::<()>().await;
            }
            world.steps.lock().unwrap().push((fate.clone(), n));
            anyhow::ensure!(n != 1, "the first is bad");
            Ok(())
        };
        cx.track_each("numbers", 1..=4, |n| *n, step).await?;
        Ok(u64::MAX)
    }

    fn recoverable(_: &JobError) -> bool {
        true
    }
}

struct Echo {
    n: u32,
    fails: bool,
}

impl Job for Echo {
    type Output = u32;

    async fn perform(self, _: &JobContext) -> JobResult<u32> {
        anyhow::ensure!(!self.fails, "it was told to fail");
        Ok(self.n)
    }
}

workflow! {
    #[workflow(name = "saga", version = 2, ttl = "90years")]
    #[job(retries = 0)]
    Saga(fate: String) with world: World;
    link Fate(fate);

    run Count { world: world.clone(), fate } as count;
    run Echo { n, fails: world.troubled && fate == "failed" && n == 2 } as items for n in [1, 2, 3];
    run Echo { n: 0, fails: false } as never after count if count == 0;
    #[job(allow_failure)]
    run Echo { n: 0, fails: true } as optional;
    #[job(queue = "slow", retries = 1, backoff = "80years")]
    run Echo { n: items.iter().sum(), fails: world.troubled && fate == "retrying" } as sum after [items, never, optional];
    on failure run Echo { n: 0, fails: false } as alarm;
    finally run Echo { n: 0, fails: false } as last;
}

fn saga(fate: &str) -> Saga {
    Saga {
        fate: fate.to_owned(),
    }
}

async fn find(db: &Db, fate: &str) -> Run<Saga> {
    let page = db.runs::<Saga>().link("Fate", fate).page().await.unwrap();
    db.run(page.rows[0].id).await.unwrap()
}

pub async fn store(server: &Server) {
    let (db, proxy) = (server.connect().await, Proxy::to(server));
    db.prepare(saga("prepared")).await.unwrap();
    db.start(saga("stopped"))
        .await
        .unwrap()
        .stop()
        .await
        .unwrap();
    let finished = db.start_once("once", saga("finished")).await.unwrap();
    let runs = db
        .start_many(["failed", "crashed", "retrying"].map(saga))
        .await
        .unwrap();

    // The worker is cut off with a job in hand, as if its process were killed.
    let (runtime, world) = (
        tokio::runtime::Runtime::new().unwrap(),
        World {
            troubled: true,
            ..World::default()
        },
    );
    runtime.spawn(
        Worker::new(&proxy.connect().await)
            .register::<Saga>(world)
            .run_until(pending::<()>()),
    );
    within("two runs end", async {
        tokio::try_join!(finished.wait(), runs[0].wait())
    })
    .await
    .unwrap();
    eventually("the others get stuck", async || {
        let (crashed, retrying) = (
            runs[1].monitor().await.unwrap(),
            runs[2].monitor().await.unwrap(),
        );
        crashed.job("count").unwrap().processed == 2
            && !retrying.job("sum").unwrap().errors.is_empty()
    })
    .await;
    proxy.refuse();
    runtime.shutdown_background();
    db.start(saga("queued")).await.unwrap();
}

/// Runs every job of the scopes inside `db`.
pub async fn finish_in_scopes(db: &Db) {
    let worker = Worker::new(db)
        .with_scopes()
        .register::<Saga>(World::default());
    let worker = worker
        .lease(std::time::Duration::from_secs(1))
        .skip_delays();
    within("every run ends", worker.run_until_idle())
        .await
        .unwrap();
}

pub async fn verify(db: &Db) {
    let counts = db.workflows().get("saga").await.unwrap().runs;
    assert_eq!(
        [
            counts.prepared,
            counts.running,
            counts.finished,
            counts.failed,
            counts.stopped
        ],
        [1, 3, 1, 1, 1]
    );
    let (finished, failed) = (find(db, "finished").await, find(db, "failed").await);
    assert_eq!(
        db.start_once("once", saga("again")).await.unwrap().id(),
        finished.id()
    );
    assert!(finished.monitor().await.unwrap().expires_at.is_some());
    let items = failed.failed_items("items", 0..10).await.unwrap();
    assert_eq!(
        (
            items.len(),
            items[0].item.get(),
            &*items[0].job.errors[0].message
        ),
        (1, "2", "it was told to fail")
    );

    failed.resume().await.unwrap();
    find(db, "stopped").await.resume().await.unwrap();
    find(db, "prepared").await.start().await.unwrap();
    let world = World::default();
    within(
        "every run ends",
        Worker::new(db)
            .register::<Saga>(world.clone())
            .lease(std::time::Duration::from_secs(1))
            .skip_delays()
            .run_until_idle(),
    )
    .await
    .unwrap();

    for (fate, steps) in [
        ("finished", 0),
        ("failed", 0),
        ("retrying", 0),
        ("crashed", 2),
        ("stopped", 4),
        ("prepared", 4),
        ("queued", 4),
    ] {
        let run = find(db, fate).await;
        let monitor = run.monitor().await.unwrap();
        assert_eq!(
            (monitor.status, run.input().await.unwrap().fate),
            (RunStatus::Finished, fate.to_owned())
        );
        assert_eq!(
            (
                run.output(Saga::COUNT).await.unwrap(),
                run.output(Saga::SUM).await.unwrap()
            ),
            (Some(u64::MAX), Some(6))
        );
        assert!(
            matches!(run.output(Saga::OPTIONAL).await, Ok(Some(Err(_))))
                && matches!(run.output(Saga::NEVER).await, Ok(Some(None)))
        );
        assert_eq!(
            (monitor.jobs[0].successes, monitor.jobs[0].failures),
            (3, 1)
        );
        assert_eq!(
            run.occurrences("count", 0..10).await.unwrap()[0].message,
            "the first is bad"
        );
        assert_eq!(
            world
                .steps
                .lock()
                .unwrap()
                .iter()
                .filter(|step| step.0 == fate)
                .count(),
            steps,
            "{fate}"
        );
    }
}
