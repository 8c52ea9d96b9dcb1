//! Queues, concurrency, leases and shutting down.

use std::time::Duration;

use redis_orm::Error;
use redis_orm::prelude::*;
use testkit::{Bed, eventually};

use crate::support::*;

workflow! {
    Triage with s: Stage;
    #[job(queue = "low")] run Act(s.clone(), "low", 0) as low;
    #[job(queue = "high: {now}")] run Act(s.clone(), "high", 0) as high;
    #[job(queue = "mail")] run Act(s.clone(), "mail", 0) as mail;
}

#[tokio::test]
async fn queues_are_served_in_order_and_a_run_says_which_lacks_a_worker() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let mut runs = Vec::new();
    for _ in 0..40 {
        runs.push(bed.db.start(Triage).await.unwrap());
    }
    let worker = serve(
        stage
            .worker::<Triage>(&bed.db)
            .queues(["high: {now}", "low"])
            .concurrency(1),
    );
    stage.began("low", 40).await;
    assert_eq!(stage.names(), [["high"; 40], ["low"; 40]].concat());
    let reason = Some("a worker for Triage on the queue `mail`");
    eventually("the reason shows", async || {
        runs[0].monitor().await.unwrap().waiting_for.as_deref() == reason
    })
    .await;
    worker.shut_down().await;
}

#[tokio::test]
async fn a_backlog_in_one_workflow_does_not_starve_another() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let db = bed.builder().run_partitions(1).connect().await.unwrap();
    db.start(Fan { width: 2000 }).await.unwrap();
    db.start_many((0..2000).map(|n| One { n })).await.unwrap();
    drain(stage.worker::<Fan>(&db).register::<One>(stage.clone())).await;
    let early = &stage.names()[..1000];
    assert!(early.contains(&"item") && early.contains(&"only"));
}

#[tokio::test]
async fn a_worker_takes_no_more_jobs_than_it_can_start() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let gate = stage.gate("only");
    let worker = serve(stage.worker::<One>(&bed.db).concurrency(7));
    for n in 0..50 {
        bed.db.start(One { n }).await.unwrap();
    }
    let tools = bed.db.workflows();
    stage.began("only", 7).await;
    assert_eq!(
        (tools.queues().await.unwrap()[0].ready, stage.count("only")),
        (43, 7)
    );
    gate.open();
    stage.began("only", 50).await;
    worker.shut_down().await;
    assert!(tools.workers().await.unwrap().is_empty());
}

#[tokio::test]
async fn w5_a_job_that_blocks_the_only_thread_keeps_its_lease() {
    const LEASE: Duration = Duration::from_millis(300);
    let (bed, stage) = (Bed::new().await, Stage::default());
    let (servers, leases) = (bed.servers(), format!("{}:*:lane:h*", bed.prefix));
    let lease_end = move || {
        let ends = servers.iter().flat_map(|server| {
            let read = |key: String| server.run(&["ZRANGE", &key, "0", "-1", "WITHSCORES"]);
            server
                .keys(&leases)
                .into_iter()
                .flat_map::<Vec<(String, f64)>, _>(read)
        });
        ends.map(|(_, end)| end as u64).max().unwrap_or(0)
    };
    stage.on("only", move |_, _| {
        let first = lease_end();
        std::thread::sleep(LEASE * 3);
        let gained = lease_end().saturating_sub(first);
        Box::pin(async move { Ok(gained) })
    });
    let workers = [(); 2].map(|()| serve(stage.worker::<One>(&bed.db).lease(LEASE)));
    eventually("both workers are there", async || {
        bed.db.workflows().workers().await.unwrap().len() == 2
    })
    .await;
    // A machine that stalls for most of a lease loses it by right, so one clean run is the proof.
    eventually("a job keeps its lease", async || {
        let before = stage.count("only");
        let run = bed.db.start(One { n: 1 }).await.unwrap();
        let monitor = end(&run).await;
        (stage.count("only") - before, monitor.jobs[0].errors.len()) == (1, 0)
            && run.output(One::ONLY).await.unwrap() > Some(LEASE.as_millis() as u64)
    })
    .await;
    for worker in workers {
        worker.shut_down().await;
    }
}

#[tokio::test]
async fn jobs_that_outlast_the_grace_are_handed_back_with_no_attempt_spent() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    stage.on("only", |_, _| Box::pin(std::future::pending()));
    let run = bed.db.start(One { n: 1 }).await.unwrap();
    let handed_back = async || {
        let job = &run.monitor().await.unwrap().jobs[0];
        (job.state, job.attempts, job.errors.len()) == (JobState::Pending, 0, 0)
    };
    let worker = || {
        stage
            .worker::<One>(&bed.db)
            .lease(Duration::from_secs(3600))
    };
    worker()
        .grace(Duration::from_millis(20))
        .run_until(stage.began("only", 1))
        .await
        .unwrap();
    assert!(handed_back().await);

    tokio::select! {
        _ = worker().run_until_idle() => unreachable!("the job never ends"),
        () = stage.began("only", 2) => {}
    }
    eventually("a dropped worker hands its job back", handed_back).await;
}

mod twin {
    use super::*;

    workflow! { #[workflow(name = "One")] pub Twin with s: Stage; run Act(s.clone(), "twin", 0); }
}

#[tokio::test]
async fn a_worker_that_cannot_work_says_why() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let worker = || stage.worker::<One>(&bed.db);
    for (worker, expected) in [
        (Worker::new(&bed.db), "no workflow"),
        (
            worker().register::<twin::Twin>(stage.clone()),
            "stored as \"One\"",
        ),
        (worker().queues(["defualt"]), "did you mean `default`?"),
        (worker().queues(["default", "urgent"]), "the queue `urgent`"),
        (worker().queues([""; 0]), "no queue"),
        (worker().concurrency(0), "at least 1"),
        (worker().lease(Duration::ZERO), "lease"),
    ] {
        let error = worker.run_until_idle().await.unwrap_err();
        assert!(
            matches!(&error, Error::Config { reason, .. } if reason.contains(expected)),
            "{error}"
        );
    }
}
