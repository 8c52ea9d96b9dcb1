//! Starting, stopping, listing, expiring and deleting runs.

use std::time::{Duration, SystemTime};

use futures_util::future::{join_all, try_join_all};
use redis_orm::Error;
use redis_orm::prelude::*;
use testkit::{Bed, eventually, within};

use crate::support::*;
use crate::times::Later;

#[tokio::test]
async fn w12_a_run_started_twice_runs_its_first_jobs_once() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let run = bed.db.prepare(Diamond { n: 1 }).await.unwrap();
    stage.drain::<Diamond>(&bed.db).await;
    assert_eq!(
        (run.status().await.unwrap(), stage.log().len()),
        (RunStatus::Prepared, 0)
    );
    let again = bed.connect().await.run::<Diamond>(run.id()).await.unwrap();
    tokio::try_join!(run.start(), again.start()).unwrap();
    stage.drain::<Diamond>(&bed.db).await;
    run.start().await.unwrap();
    stage.drain::<Diamond>(&bed.db).await;
    finished(&run).await;
    assert_eq!(stage.log().len(), 5);
}

#[tokio::test]
async fn start_once_gives_one_run_for_as_long_as_it_is_kept() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let dbs = join_all((0..10).map(|_| bed.connect())).await;
    let starts = dbs
        .iter()
        .zip(0..)
        .map(|(db, n)| db.start_once("a:{key}", One { n }));
    let runs = try_join_all(starts).await.unwrap();
    assert!(runs.iter().all(|run| run.id() == runs[0].id()));
    stage.drain::<One>(&bed.db).await;
    let once = async |key| bed.db.start_once(key, One { n: 0 }).await.unwrap();
    assert_eq!(
        (once("a:{key}").await.id(), stage.count("only")),
        (runs[0].id(), 1)
    );
    assert_ne!(once("another").await.id(), runs[0].id());
    assert_ne!(
        bed.db
            .start_once("a:{key}", Fan { width: 0 })
            .await
            .unwrap()
            .id(),
        runs[0].id()
    );

    runs[0].expire(Duration::ZERO).await.unwrap();
    let second = once("a:{key}").await;
    assert_ne!(second.id(), runs[0].id());
    stage.drain::<One>(&bed.db).await;
    assert_eq!(once("a:{key}").await.id(), second.id());
}

#[tokio::test]
async fn w9_stop_signals_running_jobs_and_starts_no_more() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let gate = stage.gate("left");
    stage.on("right", |cx, n| {
        Box::pin(async move {
            cx.cancelled().await;
            Ok(n)
        })
    });
    // The lease is too long for a renewal to bring the news.
    let worker = serve(
        stage
            .worker::<Diamond>(&bed.db)
            .lease(Duration::from_secs(3600)),
    );
    let run = bed.db.start(Diamond { n: 1 }).await.unwrap();
    tokio::join!(stage.began("left", 1), stage.began("right", 1));
    let elsewhere = bed.connect().await.workflows().run(run.id()).await.unwrap();
    let (monitor, stopped) = tokio::join!(end(&run), elsewhere.stop());
    assert_eq!((monitor.status, stopped.unwrap()), (RunStatus::Stopped, ()));
    let both_ended = async || {
        states(&run.monitor().await.unwrap())[..2] == [JobState::Pending, JobState::Succeeded]
    };
    eventually("both jobs end", both_ended).await;
    worker.shut_down().await;
    gate.open();
    stage.drain::<Diamond>(&bed.db).await;
    assert_eq!(
        (
            stage.log().len(),
            run.monitor().await.unwrap().jobs[0].attempts
        ),
        (2, 0)
    );

    run.resume().await.unwrap();
    stage.drain::<Diamond>(&bed.db).await;
    finished(&run).await;
    assert_eq!(stage.names()[2..], ["left", "join", "last", "tidy"]);
}

#[tokio::test]
async fn a_stopped_fan_out_resumes_and_runs_each_item_to_success_once() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let gate = stage.gate("item");
    let worker = serve(stage.worker::<Fan>(&bed.db).concurrency(10));
    let run = bed.db.start(Fan { width: 100 }).await.unwrap();
    stage.began("item", 10).await;
    run.stop().await.unwrap();
    worker.shut_down().await;
    gate.open();
    run.resume().await.unwrap();
    stage.drain::<Fan>(&bed.db).await;
    assert_eq!(
        (finished(&run).await.jobs[0].successes, stage.count("item")),
        (100, 110)
    );
}

#[tokio::test]
async fn runs_are_listed_newest_first_by_status_link_and_time() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let mut ids = Vec::new();
    for n in 0..30 {
        ids.push(bed.db.start(Diamond { n: n % 3 }).await.unwrap().id());
    }
    stage.drain::<Diamond>(&bed.db).await;
    let prepared = bed.db.prepare(Diamond { n: 1 }).await.unwrap().id();
    ids.push(prepared);
    ids.reverse();
    bed.db.start(One { n: 0 }).await.unwrap();

    let runs = || bed.db.runs::<Diamond>();
    let (mut listed, mut next) = (Vec::new(), None);
    for _ in 0..ids.len().div_ceil(7) {
        let page = runs().limit(7).after(next).page().await.unwrap();
        listed.extend(page.rows.iter().map(|run| run.id));
        next = page.next;
    }
    assert_eq!((listed, next), (ids, None));
    let empty = runs().limit(0).page().await;
    assert!(matches!(empty, Err(redis_orm::Error::Refused { .. })));
    let count = async |runs: redis_orm::Runs| runs.count().await.unwrap();
    assert_eq!(count(runs().status(RunStatus::Finished)).await, 30);
    assert_eq!(count(runs().link("User", 1)).await, 11);
    assert_eq!(
        count(runs().link("User", 1).status(RunStatus::Prepared)).await,
        1
    );
    assert_eq!(count(runs().link("Shop", 1)).await, 0);
    assert_eq!(count(runs().since(prepared.created_at())).await, 1);
    assert_eq!(count(runs().until(prepared.created_at())).await, 30);
    assert_eq!(count(bed.db.workflows().runs()).await, 32);
    assert_eq!(count(bed.db.scope("other").runs::<Diamond>()).await, 0);
}

workflow! {
    #[workflow(ttl = "1ms")]
    Brief(n: u64) with s: Stage;
    link User(n);
    run Act(s.clone(), "item", i) as items for i in 0..3;
}

#[tokio::test]
async fn an_idle_worker_reclaims_expired_runs_and_an_unended_run_never_expires() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let runs = bed
        .db
        .start_many((0..500).map(|n| Brief { n }))
        .await
        .unwrap();
    let once = bed.db.start_once("key", Brief { n: 0 }).await.unwrap();
    once.expire(Duration::ZERO).await.unwrap();
    assert_eq!(once.status().await.unwrap(), RunStatus::Running);
    let worker = serve(stage.worker::<Brief>(&bed.db).concurrency(100));
    stage.began("item", 1503).await;
    eventually("every key is gone", async || data_keys(&bed).is_empty()).await;
    assert!(matches!(
        runs[0].status().await,
        Err(Error::NotFound { .. })
    ));
    worker.shut_down().await;
}

#[tokio::test]
async fn an_expired_run_is_absent_at_once_with_no_worker() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let db = bed
        .builder()
        .run_ttl(Duration::from_secs(3600))
        .connect()
        .await
        .unwrap();
    let runs = db.start_many([One { n: 1 }, One { n: 2 }]).await.unwrap();
    stage.drain::<One>(&db).await;
    let monitor = finished(&runs[0]).await;
    let kept = monitor
        .expires_at
        .unwrap()
        .duration_since(monitor.ended_at.unwrap());
    assert_eq!(kept.unwrap().as_secs(), 3600);
    runs[0].expire(Duration::ZERO).await.unwrap();
    assert!(matches!(
        runs[0].monitor().await,
        Err(Error::NotFound { .. })
    ));
    assert_eq!(db.runs::<One>().count().await.unwrap(), 1);
}

#[tokio::test]
async fn deleting_a_run_signals_its_jobs_wakes_its_waiters_and_leaves_nothing() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let queued = bed.db.start(Diamond { n: 1 }).await.unwrap();
    let delayed = bed
        .db
        .start_at(SystemTime::now() + Duration::from_secs(3600), Later)
        .await
        .unwrap();
    tokio::try_join!(queued.delete(), delayed.delete()).unwrap();
    assert_eq!(data_keys(&bed), [""; 0]);

    let _gate = stage.gate("item");
    let worker = serve(stage.worker::<Fan>(&bed.db));
    let run = bed.db.start(Fan { width: 100 }).await.unwrap();
    stage.began("item", 10).await;
    let (waited, deleted) = tokio::join!(within("the wait ends", run.wait()), run.delete());
    assert!(matches!(
        (waited, deleted),
        (Err(Error::NotFound { .. }), Ok(()))
    ));
    eventually("every key is gone", async || data_keys(&bed).is_empty()).await;
    worker.shut_down().await;
    assert_eq!(stage.count("item"), 10);
}

#[tokio::test]
async fn a_worker_serves_only_its_own_scope() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let scope = bed.db.scope("a}:{w:1} b");
    let (outer, inner) =
        tokio::try_join!(bed.db.start(One { n: 1 }), scope.start(One { n: 2 })).unwrap();
    stage.drain::<One>(&scope).await;
    finished(&inner).await;
    assert_eq!(outer.status().await.unwrap(), RunStatus::Running);
    assert!(matches!(
        scope.run::<One>(outer.id()).await,
        Err(Error::NotFound { .. })
    ));
}

#[tokio::test]
async fn a_run_that_was_stopped_in_a_handler_goes_on_from_there() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let release = std::sync::Arc::new(tokio::sync::Semaphore::new(0));
    let held = release.clone();
    stage.fail("left");
    stage.on("alarm", move |_, n| {
        let held = held.clone();
        Box::pin(async move { Ok(held.acquire().await.map(|_| n)?) })
    });
    let run = bed.db.start(Diamond { n: 0 }).await.unwrap();
    let worker = serve(stage.worker::<Diamond>(&bed.db).skip_delays());
    stage.began("alarm", 1).await;
    let attempts = stage.count("left");
    run.stop().await.unwrap();
    stage.mend("left");
    run.resume().await.unwrap();
    release.add_permits(1);
    assert_eq!(end(&run).await.status, RunStatus::Failed);
    let counts = ["left", "alarm", "tidy"].map(|name| stage.count(name));
    assert_eq!(counts, [attempts, 1, 1]);
    run.resume().await.unwrap();
    finished(&run).await;
    worker.shut_down().await;
}

#[tokio::test]
async fn a_prepared_run_that_is_stopped_and_resumed_is_prepared_again() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let run = bed.db.prepare(Diamond { n: 1 }).await.unwrap();
    run.expire(Duration::from_secs(3600)).await.unwrap();
    run.stop().await.unwrap();
    run.resume().await.unwrap();
    stage.drain::<Diamond>(&bed.db).await;
    let monitor = run.monitor().await.unwrap();
    assert_eq!(
        (monitor.status, monitor.ended_at, monitor.expires_at),
        (RunStatus::Prepared, None, None)
    );
    let prepared = bed.db.runs::<Diamond>().status(RunStatus::Prepared);
    assert_eq!(prepared.link("User", 1).count().await.unwrap(), 1);
    run.start().await.unwrap();
    stage.drain::<Diamond>(&bed.db).await;
    finished(&run).await;
}
