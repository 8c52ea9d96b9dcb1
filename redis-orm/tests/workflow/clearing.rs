//! Clearing a scope that holds runs.

use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use futures_util::future::join_all;
use redis_orm::Error;
use testkit::{Bed, Server, pause_when};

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

#[tokio::test(flavor = "multi_thread")]
async fn a_start_that_races_with_clear_is_whole_or_gone() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let db = bed.builder().run_partitions(3).connect().await.unwrap();
    let scope = db.scope("a");
    let worker = serve(stage.worker::<Diamond>(&scope));
    for round in 0..20 {
        let earlier = (0..round * 5).map(|n| Diamond { n });
        let earlier = scope.start_many(earlier).await.unwrap();
        let cleared = AtomicBool::new(false);
        let starter = async |_| {
            let mut runs = Vec::new();
            while !cleared.load(Ordering::Relaxed) && runs.len() < 200 {
                runs.push(scope.start(Diamond { n: 0 }).await.unwrap());
            }
            runs
        };
        let (racing, ()) = tokio::join!(join_all((0..=round % 3).map(starter)), async {
            scope.clear().await.unwrap();
            cleared.store(true, Ordering::Relaxed);
        });
        for run in earlier {
            assert!(matches!(run.status().await, Err(Error::NotFound { .. })));
        }
        let mut whole = 0;
        for run in racing.iter().flatten() {
            if !matches!(run.status().await, Err(Error::NotFound { .. })) {
                finished(run).await;
                whole += 1;
            }
        }
        let runs = scope.workflows().runs();
        assert_eq!(runs.count().await.unwrap(), whole);
        assert_eq!(runs.link("User", 0).count().await.unwrap(), whole);
    }
    worker.shut_down().await;
    scope.clear().await.unwrap();
    // The root keeps the number of partitions for every scope.
    assert_eq!(bed.keys(), [format!("{}:{{w}}", bed.prefix)]);
}

#[tokio::test]
async fn a_workflow_that_is_first_started_between_two_steps_of_clear_is_whole() {
    let (server, stage) = (Server::start(), Stage::default());
    let (scope, partition) = (one_partition(&server).await.scope("a"), "orm:{w:0}/a");
    let is_marked = || server.run::<bool>(&["HEXISTS", partition, "clearing"]);
    let is_gone = || server.keys(partition).is_empty();
    for step_is_done in [&is_marked as &dyn Fn() -> bool, &is_gone] {
        scope.clear().await.unwrap();
        scope.start(One { n: 0 }).await.unwrap();
        let mut clearing = pin!(scope.clear());
        assert!(pause_when(step_is_done, clearing.as_mut()).await.is_none());
        let run = scope.start(Fan { width: 1 }).await.unwrap();
        clearing.await.unwrap();
        assert_eq!(scope.workflows().runs().count().await.unwrap(), 1);
        stage.drain::<Fan>(&scope).await;
        finished(&run).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_transaction_that_races_with_clear_keeps_its_record_and_its_run_or_neither() {
    #[redis_orm::model]
    struct Case {
        id: u64,
    }
    let bed = Bed::new().await;
    let scope = bed.db.scope("a");
    let (cases, mut ids) = (scope.table::<Case>(), 0..);
    let mut open = async || {
        let (id, mut tx) = (ids.next().unwrap(), scope.transaction());
        tx.create(&cases, Case { id });
        tx.start(One { n: id });
        tx.commit().await.unwrap();
    };
    for _ in 0..5 {
        open().await;
        let cleared = scope.clone();
        let clearing = tokio::spawn(async move { cleared.clear().await });
        while !clearing.is_finished() {
            open().await;
        }
        clearing.await.unwrap().unwrap();
        let runs = scope.runs::<One>().count().await.unwrap();
        assert_eq!(runs as usize, cases.count().await.unwrap());
    }
}
