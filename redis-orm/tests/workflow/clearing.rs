//! Clearing a scope that holds runs.

use std::time::{Duration, SystemTime};

use redis_orm::Error;
use testkit::Bed;

use crate::support::*;

#[tokio::test]
async fn a_quiet_scope_is_left_with_no_key_and_its_neighbours_keep_theirs() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let (scope, neighbour) = (bed.db.scope("a"), bed.db.scope("ab"));
    neighbour.start(One { n: 0 }).await.unwrap();
    let kept = bed.keys();

    stage.fail("left");
    stage.on("item", |cx, n| {
        Box::pin(async move {
            let step = async { Err::<(), _>(Recoverable(n).into()) };
            cx.track("step", step).await?;
            anyhow::bail!("it broke")
        })
    });
    scope.start(Fan { width: 3 }).await.unwrap();
    let failed = scope.start_once("key", Diamond { n: 1 }).await.unwrap();
    let worker = stage.worker::<Fan>(&scope).skip_delays();
    drain(worker.register::<Diamond>(stage.clone())).await;
    failed.expire(Duration::from_secs(3600)).await.unwrap();
    scope.prepare(Diamond { n: 2 }).await.unwrap();
    let later = SystemTime::now() + Duration::from_secs(3600);
    scope.start_at(later, One { n: 0 }).await.unwrap();
    scope
        .start_many((0..5000).map(|n| One { n }))
        .await
        .unwrap();

    assert!(scope.clear().await.unwrap() > 5000);
    assert_eq!(bed.keys(), kept);
    assert_eq!(scope.clear().await.unwrap(), 0);
}

#[tokio::test]
async fn running_jobs_are_signalled_and_their_worker_goes_on() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let (scope, _gate) = (bed.db.scope("a"), stage.gate("only"));
    // The lease is too long for a renewal to bring the news.
    let worker = stage.worker::<One>(&scope).concurrency(1);
    let worker = serve(worker.lease(Duration::from_secs(3600)));
    let run = scope.start(One { n: 0 }).await.unwrap();
    stage.began("only", 1).await;
    stage.mend("only");
    scope.clear().await.unwrap();
    assert!(matches!(run.status().await, Err(Error::NotFound { .. })));
    finished(&scope.start(One { n: 1 }).await.unwrap()).await;
    assert_eq!(scope.workflows().runs().count().await.unwrap(), 1);
    worker.shut_down().await;
}
