//! Retries, time-outs, panics, handlers and `resume`.

use std::sync::mpsc;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use JobState::{Failed, Pending, Succeeded, Waiting};
use redis_orm::Error;
use redis_orm::prelude::*;
use testkit::{Bed, PATIENCE, eventually};

use crate::support::*;

#[tokio::test]
async fn w8_a_run_fails_naming_its_job_and_resumes_from_there() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    stage.fail("left");
    let run = bed.db.start(Diamond { n: 1 }).await.unwrap();
    stage.drain::<Diamond>(&bed.db).await;
    let monitor = end(&run).await;
    assert_eq!(monitor.status, RunStatus::Failed);
    assert_eq!(
        states(&monitor),
        [Failed, Succeeded, Waiting, Waiting, Succeeded, Succeeded]
    );
    assert_eq!(
        monitor.jobs[0]
            .errors
            .iter()
            .map(|error| error.attempt)
            .collect::<Vec<_>>(),
        [1, 2, 3, 4]
    );
    assert!(
        monitor.to_string().contains("failed: left broke"),
        "{monitor}"
    );
    assert_eq!(stage.names()[5..], ["alarm", "tidy"]);

    stage.mend("left");
    run.resume().await.unwrap();
    run.resume().await.unwrap();
    stage.drain::<Diamond>(&bed.db).await;
    let monitor = finished(&run).await;
    assert_eq!(
        states(&monitor),
        [
            Succeeded, Succeeded, Succeeded, Succeeded, Succeeded, Succeeded
        ]
    );
    assert_eq!(stage.names()[7..], ["left", "join", "last", "tidy"]);
    assert!(matches!(run.resume().await, Err(Error::Refused { .. })));
}

#[tokio::test]
async fn a_failed_finally_job_fails_the_run() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    stage.fail("tidy");
    let run = bed.db.start(Diamond { n: 1 }).await.unwrap();
    stage.drain::<Diamond>(&bed.db).await;
    assert_eq!(end(&run).await.status, RunStatus::Failed);
    stage.mend("tidy");
    run.resume().await.unwrap();
    stage.drain::<Diamond>(&bed.db).await;
    finished(&run).await;
    assert_eq!(
        (
            stage.count("last"),
            stage.count("alarm"),
            stage.count("tidy")
        ),
        (1, 0, 5)
    );
}

#[tokio::test]
async fn fatal_skips_the_retries_and_retry_after_spends_none() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let (log, seen) = (stage.clone(), Arc::new(Mutex::new(Vec::new())));
    let attempts = seen.clone();
    stage.on("only", move |cx, _| {
        attempts
            .lock()
            .unwrap()
            .push((cx.attempt(), cx.idempotency_key()));
        let error = match log.count("only") {
            ..=10 => retry_after(Duration::from_secs(3600)),
            _ => fatal(anyhow::anyhow!("no such card")).context("charging"),
        };
        Box::pin(async { Err(error) })
    });
    let run = bed.db.start(One { n: 1 }).await.unwrap();
    stage.drain::<One>(&bed.db).await;
    assert_eq!(error_of(&end(&run).await, "only"), "charging: no such card");
    run.resume().await.unwrap();
    stage.drain::<One>(&bed.db).await;
    assert_eq!(
        *seen.lock().unwrap(),
        vec![(1, format!("{}:only", run.id())); 12]
    );
}

workflow! {
    Patient with s: Stage;
    #[job(backoff = "1h")] run Act(s.clone(), "doubling", 0) as doubling;
    #[job(backoff(fixed = "2h"))] run Act(s.clone(), "fixed", 0) as fixed;
    #[job(backoff = "40ms", retries = 2)] run Act(s.clone(), "quick", 0) as quick;
}

#[tokio::test]
async fn a_retry_waits_for_its_backoff_and_the_monitor_says_so() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    for job in ["doubling", "fixed", "quick"] {
        stage.fail(job);
    }
    let run = bed.db.start(Patient).await.unwrap();
    let worker = serve(stage.worker::<Patient>(&bed.db));
    eventually("two jobs wait", async || {
        states(&run.monitor().await.unwrap()) == [Pending, Pending, Failed]
    })
    .await;
    let monitor = run.monitor().await.unwrap();
    let minutes = |job: usize| {
        let job = &monitor.jobs[job];
        job.due_at
            .unwrap()
            .duration_since(job.errors[0].at)
            .unwrap()
            .as_secs()
            / 60
    };
    assert!(
        (60..=75).contains(&minutes(0)) && minutes(1) == 120,
        "{monitor:?}"
    );
    let errors = &monitor.jobs[2].errors;
    let gap = |to: usize| {
        errors[to]
            .at
            .duration_since(errors[to - 1].at)
            .unwrap()
            .as_millis()
    };
    assert!(gap(1) >= 40 && gap(2) >= 80, "{errors:?}");
    assert!(
        monitor
            .waiting_for
            .unwrap()
            .starts_with("`doubling` to be due at 20")
    );
    worker.shut_down().await;
}

#[tokio::test]
async fn a_panic_is_a_failed_attempt() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    stage.on("only", |cx, n| {
        Box::pin(async move {
            assert!(cx.attempt() > 1, "not yet");
            Ok(n)
        })
    });
    let run = bed.db.start(One { n: 1 }).await.unwrap();
    stage.drain::<One>(&bed.db).await;
    assert_eq!(error_of(&finished(&run).await, "only"), "panicked: not yet");
}

workflow! {
    #[job(timeout = "100ms", retries = 1)]
    Hasty with s: Stage;
    run Act(s.clone(), "slow", 0) as slow;
}

#[tokio::test]
async fn an_attempt_that_times_out_is_dropped_and_retried() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    stage.on("slow", |_, _| Box::pin(std::future::pending()));
    let run = bed.db.start(Hasty).await.unwrap();
    drain(stage.worker::<Hasty>(&bed.db).concurrency(1).skip_delays()).await;
    let monitor = end(&run).await;
    assert_eq!(
        (stage.count("slow"), error_of(&monitor, "slow")),
        (2, "timed out after 100ms")
    );
}

workflow! {
    /// On a busy machine, an attempt that does not block may time out too.
    #[job(timeout = "100ms", retries = 20)]
    Dogged with s: Stage;
    run Act(s.clone(), "slow", 0) as slow;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn a_job_that_blocks_past_its_timeout_loses_its_result() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let (release, released) = mpsc::channel::<()>();
    let released = Mutex::new(released);
    stage.on("slow", move |cx, _| {
        if cx.attempt() == 1 {
            let _ = tokio::task::block_in_place(|| released.lock().unwrap().recv_timeout(PATIENCE));
        }
        Box::pin(std::future::ready(Ok(cx.attempt().into())))
    });
    let run = bed.db.start(Dogged).await.unwrap();
    let worker = serve(stage.worker::<Dogged>(&bed.db).skip_delays());
    finished(&run).await;
    drop(release);
    worker.shut_down().await;
    assert!(run.output(Dogged::SLOW).await.unwrap() > Some(1));
}

#[tokio::test]
async fn a_stored_message_gives_each_cause_once() {
    #[derive(Debug, thiserror::Error)]
    #[error("charging failed ({source})")]
    struct Charge {
        source: Recoverable,
    }
    let error = || {
        JobError::new(Charge {
            source: Recoverable(7),
        })
        .context("paying")
    };
    let (bed, stage) = (Bed::new().await, Stage::default());
    stage.on("left", move |_, _| Box::pin(async move { Err(error()) }));
    stage.on("right", move |cx, _| {
        Box::pin(async move {
            let step = async { Err::<(), _>(error().context(Recoverable(8))) };
            cx.track("step", step).await?;
            Err(fatal(error()))
        })
    });
    let run = bed.db.start(Diamond { n: 1 }).await.unwrap();
    stage.drain::<Diamond>(&bed.db).await;
    let (monitor, expected) = (
        end(&run).await,
        "paying: charging failed (order 7 is invalid)",
    );
    assert_eq!(
        ["left", "right"].map(|job| error_of(&monitor, job)),
        [expected; 2]
    );
    let occurrences = run.occurrences("right", 0..1).await.unwrap();
    assert_eq!(
        occurrences[0].message,
        format!("order 8 is invalid: {expected}")
    );
}
