//! Schedules that a workflow's attribute declares.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use redis_orm::prelude::*;
use testkit::{Bed, eventually};

use crate::schedules::{Digest, HOUR, Log, labelled, pass_time};
use crate::support::*;

#[job(every = "40ms", overlap)]
async fn pulse(#[state] log: &Log, #[context] cx: &JobContext) -> JobResult {
    log.note("pulse", cx);
    Ok(())
}

#[job(name = "Pulse", every = "70ms", overlap)]
async fn slower_pulse(#[state] log: &Log, #[context] cx: &JobContext) -> JobResult {
    log.note("pulse", cx);
    Ok(())
}

workflow! {
    #[workflow(cron = "0 2 * * *", zone = "Asia/Tokyo")]
    Nightly with log: Arc<Log>;
    run Digest { label: "first".into() } as first;
    run Digest { label: "second".into() } after first;
}

workflow! {
    #[workflow(name = "Nightly")]
    NoLongerNightly with log: Arc<Log>;
    run Digest { label: "first".into() } as first;
    run Digest { label: "second".into() } after first;
}

#[tokio::test]
async fn each_tick_starts_one_run_among_several_workers_and_none_while_it_is_paused() {
    let (bed, log) = (Bed::new().await, Arc::<Log>::default());
    let mut workers = Vec::new();
    for _ in 0..4 {
        workers.push(serve(
            Worker::new(&bed.connect().await).register::<Pulse>(log.clone()),
        ));
    }
    log.has("pulse", 15).await;
    let (schedules, runs) = (bed.db.schedules(), bed.db.runs::<Pulse>());
    schedules.pause("Pulse").await.unwrap();
    let before = runs.count().await.unwrap();
    // Only the passing of time can show that nothing happens in it.
    tokio::time::sleep(Duration::from_millis(200)).await;
    assert_eq!(runs.count().await.unwrap(), before);
    schedules.unpause("Pulse").await.unwrap();
    log.has("pulse", before as usize + 3).await;
    join_all(workers.into_iter().map(Serving::shut_down)).await;
    let ticks = log.ticks("pulse");
    assert!(
        ticks.is_sorted_by(|a, b| a < b),
        "a tick ran twice: {ticks:?}"
    );
}

#[tokio::test]
async fn it_fires_only_from_workers_whose_code_declares_it() {
    let (bed, log) = (Bed::new().await, Arc::<Log>::default());
    let declaring = || drain(Worker::new(&bed.db).register::<Nightly>(log.clone()));
    declaring().await;
    let info = bed.db.schedules().get("Nightly").await.unwrap();
    assert_eq!(
        (info.declared, info.recurrence.to_string()),
        (true, "0 2 * * * in Asia/Tokyo".to_owned())
    );

    pass_time(&bed, HOUR * 24 * 3);
    drain(Worker::new(&bed.db).register::<NoLongerNightly>(log.clone())).await;
    assert_eq!(log.len(), 0);
    declaring().await;
    declaring().await;
    let tick = info.next_tick.unwrap() - HOUR * 24;
    assert_eq!(
        (log.ticks("first"), log.ticks("second")),
        (vec![tick], vec![tick])
    );
}

#[tokio::test]
async fn it_goes_on_after_a_worker_with_other_times_has_come_and_gone() {
    let (bed, log) = (Bed::new().await, Arc::<Log>::default());
    let staying = serve(Worker::new(&bed.db).register::<Pulse>(log.clone()));
    log.has("pulse", 1).await;
    let leaving = serve(Worker::new(&bed.db).register::<SlowerPulse>(log.clone()));
    eventually("both are at work", async || {
        bed.db.workflows().workers().await.unwrap().len() == 2
    })
    .await;
    leaving.shut_down().await;
    log.has("pulse", log.len() + 3).await;
    assert_eq!(
        bed.db
            .schedules()
            .get("Pulse")
            .await
            .unwrap()
            .recurrence
            .to_string(),
        "every 40ms"
    );
    staying.shut_down().await;
}

#[tokio::test]
async fn it_and_a_stored_schedule_never_replace_each_other() {
    let (bed, log) = (Bed::new().await, Arc::<Log>::default());
    let declaring = || {
        Worker::new(&bed.db)
            .register::<Nightly>(log.clone())
            .run_until_idle()
    };
    let storing = || bed.db.schedule("Nightly", labelled("a")).every(HOUR);
    declaring().await.unwrap();
    assert!(
        storing()
            .await
            .unwrap_err()
            .to_string()
            .contains("comes from a workflow's attribute")
    );
    bed.db.schedules().remove("Nightly").await.unwrap();
    storing().await.unwrap();
    assert!(
        declaring()
            .await
            .unwrap_err()
            .to_string()
            .contains("comes from `db.schedule`")
    );
}
