//! Workers, as real processes, that are killed, frozen, or brought down by a job.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use redis_orm::prelude::*;
use testkit::{Bed, Child, eventually};

use crate::support::*;

pub const LEASE: Duration = Duration::from_millis(300);

/// A worker whose own lease outlasts a stall of the machine. It takes jobs over soon after it starts,
/// since it waits no longer for that than its `Db`'s time-out.
async fn successor(bed: &Bed, stage: &Stage) -> Worker {
    let db = bed.builder().timeout(Duration::from_millis(500));
    let worker = stage.worker::<One>(&db.connect().await.unwrap());
    worker.lease(Duration::from_secs(3))
}

/// In a child process, serves the parent's runs for ever.
async fn serve_if_child(prepare: impl FnOnce(&Stage)) {
    let Some(args) = Child::role() else { return };
    let (db, stage) = (testkit::connect(&args[0]).await, Stage::default());
    prepare(&stage);
    let worker = stage
        .worker::<One>(&db)
        .register::<Diamond>(stage.clone())
        .lease(LEASE);
    worker
        .run_until(std::future::pending::<()>())
        .await
        .unwrap();
}

#[tokio::test]
async fn w4_a_killed_workers_job_is_taken_over_by_one_on_the_same_host() {
    serve_if_child(|stage| {
        stage.on("only", |_, _| {
            println!("began");
            Box::pin(std::future::pending())
        });
    })
    .await;
    let (bed, stage) = (Bed::new().await, Stage::default());
    let run = bed.db.start(One { n: 7 }).await.unwrap();
    let mut child = Child::spawn(&[&bed.address()]);
    child.expect("began").await;
    let survivor = serve(stage.worker::<One>(&bed.db).lease(LEASE));
    let workers = async || bed.db.workflows().workers().await.unwrap();
    eventually(
        "both are listed, and one has the job",
        async || matches!(&workers().await[..], [a, b] if a.host == b.host && a.running + b.running == 1),
    )
    .await;
    child.kill();
    let monitor = finished(&run).await;
    assert_eq!((monitor.jobs[0].attempts, stage.count("only")), (1, 1));
    assert!(error_of(&monitor, "only").contains("taken over"));
    eventually("the dead one is not listed", async || {
        workers().await.len() == 1
    })
    .await;
    survivor.shut_down().await;
}

#[tokio::test]
async fn w6_a_frozen_worker_can_record_neither_progress_nor_a_result() {
    serve_if_child(|stage| {
        stage.on("only", |cx, _| {
            Box::pin(async move {
                let late = async {
                    println!("began");
                    cx.cancelled().await;
                    Ok(())
                };
                println!("progress: {:?}", cx.track("late", late).await.is_ok());
                Ok(666)
            })
        });
        stage.on("left", |_, _| {
            println!("next job");
            Box::pin(std::future::pending())
        });
    })
    .await;
    let (bed, stage) = (Bed::new().await, Stage::default());
    let db = bed.builder().run_partitions(1).connect().await.unwrap();
    let run = db.start(One { n: 7 }).await.unwrap();
    let mut child = Child::spawn(&[&bed.address()]);
    child.expect("began").await;
    child.freeze();
    // The second claim is still running when the first comes back, so only the token tells them apart.
    let gate = stage.gate("only");
    let successor = serve(successor(&bed, &stage).await);
    stage.began("only", 1).await;
    child.thaw();
    assert_eq!(child.expect("progress:").await, "false");
    db.start(Diamond { n: 0 }).await.unwrap();
    child.expect("next job").await;
    gate.open();
    assert_eq!(finished(&run).await.jobs[0].processed, 0);
    assert_eq!(run.output(One::ONLY).await.unwrap(), Some(7));
    successor.shut_down().await;
}

#[tokio::test]
async fn w7_a_job_that_kills_its_workers_fails_and_spares_its_neighbours() {
    serve_if_child(|stage| {
        // Each neighbour is still running whenever the killer strikes beside it.
        let pause = |millis| tokio::time::sleep(Duration::from_millis(millis));
        stage.on("only", move |_, n| {
            Box::pin(async move {
                pause(150).await;
                Ok(n)
            })
        });
        stage.on("left", move |_, _| {
            Box::pin(async move {
                pause(30).await;
                std::process::abort()
            })
        });
    })
    .await;
    let bed = Bed::new().await;
    let db = bed.builder().run_partitions(1).connect().await.unwrap();
    let neighbours = db.start_many((0..4).map(|n| One { n })).await.unwrap();
    let killer = db.start(Diamond { n: 0 }).await.unwrap();
    let (mut child, mut deaths) = (Child::spawn(&[&bed.address()]), 0);
    eventually("every run ends", async || {
        if child.has_exited() {
            deaths += 1;
            child = Child::spawn(&[&bed.address()]);
        }
        db.workflows()
            .runs()
            .status(RunStatus::Running)
            .count()
            .await
            .unwrap()
            == 0
    })
    .await;
    let monitor = end(&killer).await;
    assert_eq!((monitor.status, deaths), (RunStatus::Failed, 4));
    assert!(error_of(&monitor, "left").contains("died 4 times"));
    assert_eq!(monitor.job("alarm").unwrap().state, JobState::Succeeded);
    for run in &neighbours {
        finished(run).await;
    }
}

/// Goes through a thousand orders, of which ten are invalid, and hangs at `hang_at`.
fn process_orders(stage: &Stage, hang_at: Option<u64>) -> Arc<Mutex<Vec<u64>>> {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = seen.clone();
    stage.on("only", move |cx, _| {
        let log = log.clone();
        Box::pin(async move {
            let work = async |order| {
                log.lock().unwrap().push(order);
                if Some(order) == hang_at {
                    println!("hanging");
                    std::future::pending::<()>().await;
                }
                if order % 100 == 50 {
                    Err(Recoverable(order).into())
                } else {
                    Ok(())
                }
            };
            cx.total_steps(1000);
            cx.track_each("orders", (0..1000).rev(), |order| *order, work)
                .await
                .map(|()| 0)
        })
    });
    seen
}

#[tokio::test]
async fn w13_a_killed_job_resumes_at_its_item() {
    serve_if_child(|stage| drop(process_orders(stage, Some(600)))).await;
    let (bed, stage) = (Bed::new().await, Stage::default());
    let run = bed.db.start(One { n: 0 }).await.unwrap();
    let mut child = Child::spawn(&[&bed.address()]);
    child.expect("hanging").await;
    child.kill();
    let seen = process_orders(&stage, None);
    drain(successor(&bed, &stage).await.skip_delays()).await;
    assert!(seen.lock().unwrap().iter().copied().eq(600..1000));
    let job = &finished(&run).await.jobs[0];
    assert_eq!(
        (job.total, job.successes, job.failures),
        (Some(1000), 990, 10)
    );
    assert_eq!(run.occurrences("only", 0..100).await.unwrap().len(), 10);
}
