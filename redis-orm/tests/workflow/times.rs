//! Runs and jobs that wait for a time.

use std::collections::HashSet;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use futures_util::{StreamExt, TryStreamExt};
use redis_orm::Error;
use redis_orm::prelude::*;
use testkit::Bed;

use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn w12_twenty_thousand_runs_due_at_one_instant_all_run() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let due = SystemTime::now() + Duration::from_secs(1);
    stage.on("only", move |_, _| {
        Box::pin(async move { Ok((SystemTime::now() >= due).into()) })
    });
    let starts = futures_util::stream::iter(0..20_000).map(|n| bed.db.start_at(due, One { n }));
    let runs: Vec<_> = starts.buffered(100).try_collect().await.unwrap();
    drain(stage.worker::<One>(&bed.db).concurrency(100)).await;
    assert_eq!(
        stage
            .log()
            .iter()
            .map(|entry| entry.2)
            .collect::<HashSet<_>>()
            .len(),
        20_000
    );
    assert_eq!(stage.count("only"), 20_000);
    assert_eq!(runs[0].output(One::ONLY).await.unwrap(), Some(1));
}

workflow! {
    pub Later with s: Stage;
    run Act(s.clone(), "first", 0) as first;
    #[job(delay = "150ms")] run Act(s.clone(), "second", 0) as second after first;
}

#[tokio::test]
async fn a_delay_counts_from_when_the_job_is_ready() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let worker = serve(stage.worker::<Later>(&bed.db));
    let run = bed
        .db
        .start_at(SystemTime::now() + Duration::from_millis(200), Later)
        .await
        .unwrap();
    let jobs = finished(&run).await.jobs;
    let waited = jobs[1]
        .started_at
        .unwrap()
        .duration_since(jobs[0].ended_at.unwrap());
    assert!(waited.unwrap() >= Duration::from_millis(150));
    worker.shut_down().await;
}

#[tokio::test]
async fn a_distant_time_is_kept_or_refused() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let years = |years: u64| Duration::from_secs(years * 365 * 24 * 3600);
    let worker = serve(stage.worker::<One>(&bed.db));
    for time in [UNIX_EPOCH + years(130), UNIX_EPOCH + years(8000)] {
        let run = bed.db.start_at(time, One { n: 0 }).await.unwrap();
        assert_eq!(run.monitor().await.unwrap().jobs[0].due_at, Some(time));
    }
    let refused = bed.db.start_at(UNIX_EPOCH + years(9000), One { n: 0 });
    assert!(matches!(refused.await, Err(Error::Refused { .. })));
    let run = bed.db.start_at(UNIX_EPOCH - years(1), One { n: 0 });
    let run = run.await.unwrap();
    finished(&run).await;
    run.expire(years(200)).await.unwrap();
    let expires_at = run.monitor().await.unwrap().expires_at;
    assert!(expires_at > Some(SystemTime::now() + years(199)));
    run.expire(Duration::MAX).await.unwrap();
    finished(&run).await;
    worker.shut_down().await;
    assert_eq!(stage.count("only"), 1);
}

#[tokio::test]
async fn a_start_at_a_past_time_does_not_shorten_a_delay() {
    workflow! { Unhurried with s: Stage; #[job(delay = "1h")] run Act(s.clone(), "late", 0); }
    let bed = Bed::new().await;
    let run = bed.db.start_at(UNIX_EPOCH, Unhurried).await.unwrap();
    assert!(run.monitor().await.unwrap().jobs[0].due_at > Some(SystemTime::now()));
}
