//! `debounce`.

use std::time::Duration;

use redis_orm::Error;
use redis_orm::prelude::*;
use testkit::{Bed, eventually};

use crate::support::*;

const HOUR: Duration = Duration::from_secs(3600);

async fn due_at<W>(run: &Run<W>) -> Duration {
    let monitor = run.monitor().await.unwrap();
    let due = monitor.jobs[0].due_at.unwrap();
    due.duration_since(monitor.started_at.unwrap()).unwrap()
}

#[tokio::test]
async fn a_further_start_replaces_the_inputs_the_links_and_the_time() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let db = &bed.db;
    let first = db
        .start(Diamond { n: 1 })
        .debounce("a", HOUR)
        .await
        .unwrap();
    let second = db
        .start(Diamond { n: 2 })
        .debounce("a", 2 * HOUR)
        .await
        .unwrap();
    assert_eq!(
        (first.is_new(), second.is_new(), second.id()),
        (true, false, first.id())
    );
    assert!((2 * HOUR..3 * HOUR).contains(&due_at(&first).await));
    let linked = async |n| db.runs::<Diamond>().link("User", n).count().await.unwrap();
    assert_eq!((linked(1).await, linked(2).await), (0, 1));
    assert!(
        db.start(Diamond { n: 3 })
            .debounce("b", HOUR)
            .await
            .unwrap()
            .is_new()
    );
    assert!(db.start_once("a", Diamond { n: 4 }).await.unwrap().is_new());

    stage.drain::<Diamond>(db).await;
    assert_eq!(first.output(Diamond::LAST).await.unwrap(), Some(3 * 4 + 2));
    assert_eq!(stage.count("left"), 3);
    db.runs::<Diamond>().delete().await.unwrap();
    assert_eq!(data_keys(&bed), [""; 0]);
}

#[tokio::test]
async fn steady_starts_put_a_run_off_by_at_most_ten_waits() {
    let (bed, wait) = (Bed::new().await, Duration::from_millis(5));
    let start = || bed.db.start(One { n: 0 }).debounce("a", wait);
    let run = start().await.unwrap();
    tokio::time::sleep(20 * wait).await;
    assert_eq!(start().await.unwrap().id(), run.id());
    assert!(due_at(&run).await.abs_diff(10 * wait) <= Duration::from_millis(1));
}

#[tokio::test]
async fn once_a_run_has_begun_a_start_makes_a_new_one() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let start = |n| {
        bed.db
            .start(One { n })
            .debounce("a", Duration::from_millis(1))
    };
    let (_gate, running) = (stage.gate("only"), start(1).await.unwrap());
    let worker = serve(stage.worker::<One>(&bed.db).concurrency(1));
    stage.began("only", 1).await;
    let stopped = start(2).await.unwrap();
    assert_ne!(stopped.id(), running.id());
    stopped.stop().await.unwrap();
    assert!(start(3).await.unwrap().is_new());
    worker.shut_down().await;

    // A job that waits for its retry is delayed too, and has begun.
    stage.fail("only");
    let retried = bed
        .db
        .start(One { n: 4 })
        .debounce("b", Duration::from_millis(1))
        .await
        .unwrap();
    let worker = serve(stage.worker::<One>(&bed.db));
    eventually("it fails once", async || {
        !retried.monitor().await.unwrap().jobs[0].errors.is_empty()
    })
    .await;
    worker.shut_down().await;
    assert!(
        bed.db
            .start(One { n: 5 })
            .debounce("b", HOUR)
            .await
            .unwrap()
            .is_new()
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_last_inputs_always_run() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let worker = serve(stage.worker::<One>(&bed.db));
    let burst = async |key: u64| {
        let mut last = None;
        for n in 0..30 {
            let start = bed.db.start(One { n: key * 100 + n });
            last = Some(start.debounce(key, Duration::from_millis(1)).await.unwrap());
        }
        let last = last.unwrap();
        finished(&last).await;
        assert_eq!(last.output(One::ONLY).await.unwrap(), Some(key * 100 + 29));
    };
    futures_util::future::join_all((0..30).map(burst)).await;
    worker.shut_down().await;
}

#[tokio::test]
async fn options_that_contradict_it_are_refused() {
    let (bed, one) = (Bed::new().await, || One { n: 0 });
    for start in [
        bed.db.prepare(one()),
        bed.db.start_once(1, one()),
        bed.db.start(one()).after(HOUR),
    ] {
        assert!(matches!(
            start.debounce("a", HOUR).await,
            Err(Error::Refused { .. })
        ));
    }
    let long_key = bed.db.start(one()).debounce("x".repeat(2000), HOUR).await;
    assert!(matches!(long_key, Err(Error::TooLarge { .. })));
    assert_eq!(data_keys(&bed), [""; 0]);
}
