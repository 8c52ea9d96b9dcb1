//! Steps, checkpoints and recoverable errors.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use redis_orm::prelude::*;
use testkit::{Bed, Server, eventually};

use crate::support::*;

#[tokio::test]
async fn a_retry_repeats_only_the_step_that_failed() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let done = Arc::new(Mutex::new(Vec::new()));
    let log = done.clone();
    stage.on("only", move |cx, _| {
        let log = log.clone();
        Box::pin(async move {
            let step = async |name: &'static str| {
                log.lock().unwrap().push(name);
                anyhow::ensure!(
                    (name, cx.attempt()) != ("11", 1) && (name, cx.attempt()) != ("last", 2)
                );
                if name == "9" {
                    Err(Recoverable(9).into())
                } else {
                    Ok(())
                }
            };
            cx.total_steps(6);
            cx.track("first", step("first")).await?;
            let orders = [(100, "100"), (11, "11"), (9, "9"), (10, "10")];
            cx.track_each("orders", orders, |order| order.0, |order| step(order.1))
                .await?;
            cx.track("last", step("last")).await?;
            Ok(0)
        })
    });
    let run = bed.db.start(One { n: 1 }).await.unwrap();
    stage.drain::<One>(&bed.db).await;
    assert_eq!(
        *done.lock().unwrap(),
        ["first", "9", "10", "11", "11", "100", "last", "last"]
    );
    let job = &finished(&run).await.jobs[0];
    assert_eq!(
        (job.total, job.successes, job.failures, job.processed),
        (Some(6), 5, 1, 6)
    );
    let [occurrence] = &run.occurrences(One::ONLY, 0..50).await.unwrap()[..] else {
        panic!()
    };
    assert_eq!(
        (&*occurrence.step, occurrence.item.as_deref()),
        ("orders", Some("9"))
    );
    assert_eq!(occurrence.message, "order 9 is invalid");
    run.delete().await.unwrap();
    assert_eq!(data_keys(&bed), [""; 0]);
}

#[tokio::test]
async fn progress_is_live_and_stop_ends_a_tracked_loop() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    stage.on("only", |cx, _| {
        Box::pin(async move {
            cx.total_steps(10);
            let work = async |n| {
                if n == 3 {
                    cx.cancelled().await;
                }
                Ok(())
            };
            cx.track_each("numbers", 0..10, |n| *n, work)
                .await
                .map(|()| 0)
        })
    });
    let worker = serve(stage.worker::<One>(&bed.db));
    let run = bed.db.start(One { n: 1 }).await.unwrap();
    let progress = async || {
        let job = &run.monitor().await.unwrap().jobs[0];
        (job.state, job.total, job.processed)
    };
    eventually("three steps show", async || {
        progress().await == (JobState::Running, Some(10), 3)
    })
    .await;
    run.stop().await.unwrap();
    worker.shut_down().await;
    assert_eq!(progress().await, (JobState::Pending, Some(10), 4));
    run.resume().await.unwrap();
    stage.drain::<One>(&bed.db).await;
    assert_eq!(progress().await, (JobState::Succeeded, Some(10), 10));
}

#[tokio::test]
async fn each_item_of_a_fan_out_has_its_own_steps_and_key() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    stage.on("item", |cx, n| {
        Box::pin(async move {
            assert_eq!(cx.idempotency_key(), format!("{}:items:{n}", cx.run_id()));
            cx.track::<()>("charge", async { Err(Recoverable(n).into()) })
                .await?;
            Ok(n)
        })
    });
    let run = bed.db.start(Fan { width: 3 }).await.unwrap();
    drain(stage.worker::<Fan>(&bed.db).concurrency(1)).await;
    let items = run.items("items", 0..3).await.unwrap();
    assert_eq!(
        items
            .iter()
            .map(|item| item.job.failures)
            .collect::<Vec<_>>(),
        [1, 1, 1]
    );
    let occurrences = run.occurrences("items", 1..3).await.unwrap();
    assert_eq!(
        occurrences
            .iter()
            .map(|found| found.position)
            .collect::<Vec<_>>(),
        [Some(1), Some(2)]
    );
}

#[tokio::test]
async fn a_job_runs_in_a_unit_test_with_no_server() {
    let stage = Stage::default();
    stage.on("job", |cx, _| {
        Box::pin(async move {
            let work = async |n| {
                if n == 1 {
                    Err(Recoverable(n).into())
                } else {
                    Ok(())
                }
            };
            cx.track_each("numbers", 0..3, |n| *n, work).await?;
            cx.track("numbers", async { Ok(()) }).await.map(|_| 0)
        })
    });
    let cx = JobContext::test();
    let error = cx.perform(Act(stage, "job", 0)).await.unwrap_err();
    assert!(
        error.to_string().contains("\"numbers\" is tracked twice"),
        "{error}"
    );
    assert_eq!((cx.progress().successes, cx.progress().failures), (2, 1));
}

#[tokio::test]
async fn items_that_share_a_key_are_refused_before_any_work() {
    let cx = JobContext::test();
    let tracked = cx.track_each("orders", [1, 7, 7], |n| *n, async |_| Ok(()));
    let error = tracked.await.unwrap_err().to_string();
    assert!(error.contains("\"orders\" have the key 7"), "{error}");
    assert_eq!(cx.progress().successes, 0);
}

#[tokio::test]
async fn a_job_that_performs_another_keeps_its_own_recoverable_errors() {
    struct Strict;
    impl Job for Strict {
        type Output = ();

        async fn perform(self, cx: &JobContext) -> JobResult {
            cx.perform(Act(Stage::default(), "lenient", 0)).await?;
            let step = async { Err::<(), _>(Recoverable(1).into()) };
            cx.track("step", step).await.map(drop)
        }
    }
    let error = JobContext::test().perform(Strict).await.unwrap_err();
    assert!(error.is::<Recoverable>());
}

#[tokio::test]
async fn a_retry_is_given_the_value_of_a_step_that_it_passes_over() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    stage.on("only", |cx, _| {
        Box::pin(async move {
            let attempt = u64::from(cx.attempt());
            let charge = cx.track("charge", async { Ok(41 + attempt) }).await?;
            let nothing = cx.track("nothing", async { Ok(None::<u8>) }).await?;
            let refused = async { Err::<u8, _>(Recoverable(0).into()) };
            let refused = cx.track("refused", refused).await?;
            anyhow::ensure!(attempt > 1);
            assert_eq!((nothing, refused), (Some(None), None));
            Ok(charge.unwrap_or(0))
        })
    });
    let run = bed.db.start(One { n: 1 }).await.unwrap();
    stage.drain::<One>(&bed.db).await;
    assert_eq!(run.output(One::ONLY).await.unwrap(), Some(42));
}

#[tokio::test]
async fn a_step_that_was_stored_without_a_value_is_passed_over() {
    let (server, stage) = (Server::start(), Stage::default());
    let db = server.connect().await;
    stage.on("only", |cx, _| {
        Box::pin(async move { Ok(cx.track("charge", async { Ok(1) }).await?.unwrap_or(7)) })
    });
    let run = db.start(One { n: 1 }).await.unwrap();
    let steps = server.keys("*:run:*").remove(0) + ":steps:0";
    server.run::<()>(&["HSET", &steps, ":charge", "done"]);
    stage.drain::<One>(&db).await;
    assert_eq!(run.output(One::ONLY).await.unwrap(), Some(7));
}

#[tokio::test]
async fn a_step_whose_value_cannot_be_stored_fails_its_job() {
    let cx = JobContext::test();
    let error = cx.track("ratio", async { Ok(f64::NAN) }).await.unwrap_err();
    let error = error.to_string();
    assert!(error.contains("`ratio`, cannot be stored"), "{error}");
}

#[tokio::test]
async fn each_tracked_item_has_an_idempotency_key_that_a_retry_keeps() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = seen.clone();
    stage.on("only", move |cx, _| {
        let log = log.clone();
        Box::pin(async move {
            let note = || log.lock().unwrap().push(cx.idempotency_key());
            let work = |name| {
                note();
                async move {
                    anyhow::ensure!((name, cx.attempt()) != ("王 \n", 1));
                    Ok(())
                }
            };
            let key = |name: &&str| name.to_string();
            cx.track_each("charge", ["a", "王 \n"], key, work).await?;
            cx.track_each("mail", ["a"], key, work).await?;
            note();
            Ok(0)
        })
    });
    let run = bed.db.start(One { n: 1 }).await.unwrap();
    stage.drain::<One>(&bed.db).await;
    let mut keys = seen.lock().unwrap().clone();
    assert_eq!(keys.remove(1), keys[1]);
    assert_eq!(keys[3], format!("{}:only", run.id()));
    assert_eq!(keys.iter().collect::<HashSet<_>>().len(), 4);
    assert!(keys.concat().bytes().all(|byte| byte.is_ascii_graphic()));
}
