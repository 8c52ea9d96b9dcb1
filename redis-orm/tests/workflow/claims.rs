//! A run's first jobs are claimed without reading the run, and no claim writes to it.

use redis_orm::prelude::*;
use testkit::{Bed, Server};

use crate::support::*;

/// Each stop or delete lands on an entry behind a live one, where nothing trims it.
#[tokio::test]
async fn an_entry_that_a_stop_or_a_delete_has_left_behind_does_not_run() {
    let (server, stage) = (Server::start(), Stage::default());
    let db = one_partition(&server).await;
    let runs = db.start_many((0..6).map(|n| One { n })).await.unwrap();
    runs[1].stop().await.unwrap();
    runs[3].stop().await.unwrap();
    runs[3].resume().await.unwrap();
    db.start(One { n: 6 }).await.unwrap();
    stage.drain::<One>(&db).await;
    assert_eq!(stage.numbers(), [0, 2, 3, 4, 5, 6]);

    let runs = db.start_many((7..10).map(|n| One { n })).await.unwrap();
    runs[1].delete().await.unwrap();
    stage.drain::<One>(&db).await;
    assert_eq!(stage.numbers()[6..], [7, 9]);
}

#[tokio::test]
async fn a_second_entry_does_not_claim_a_job_that_is_running() {
    let (server, stage) = (Server::start(), Stage::default());
    let (db, gate) = (one_partition(&server).await, stage.gate("only"));
    let runs = db.start_many((0..2).map(|n| One { n })).await.unwrap();
    runs[1].stop().await.unwrap();
    runs[1].resume().await.unwrap();
    db.start(One { n: 2 }).await.unwrap();
    // With three places a dispatch claims two tasks, so a later one meets the second entry.
    let worker = serve(stage.worker::<One>(&db).concurrency(3));
    stage.began("only", 3).await;
    assert_eq!(stage.numbers(), [0, 1, 2]);
    gate.open();
    worker.shut_down().await;
}

#[tokio::test]
async fn inputs_of_any_size_and_with_any_character_reach_the_first_jobs() {
    workflow! {
        Measure(text: String) with s: Stage;
        run Act(s.clone(), "bytes", text.len() as u64) as bytes;
        run Act(s.clone(), "none", 0) as none;
        run Act(s.clone(), "zeros", text.matches('\0').count() as u64) as zeros;
    }
    let (bed, stage) = (Bed::new().await, Stage::default());
    let counts = [0, 1, 50, 55, 56, 60, 3000];
    let inputs = counts.map(|count| Measure {
        text: "é\0 ".repeat(count),
    });
    let runs = bed.db.start_many(inputs).await.unwrap();
    stage.drain::<Measure>(&bed.db).await;
    for (run, count) in runs.iter().zip(counts.map(|count| count as u64)) {
        assert_eq!(run.output(Measure::BYTES).await.unwrap(), Some(4 * count));
        assert_eq!(run.output(Measure::ZEROS).await.unwrap(), Some(count));
    }
}

#[tokio::test]
async fn a_claimed_job_or_item_shows_as_running() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let gates = [stage.gate("only"), stage.gate("item")];
    let one = bed.db.start(One { n: 0 }).await.unwrap();
    let fan = bed.db.start(Fan { width: 3 }).await.unwrap();
    let worker = stage.worker::<One>(&bed.db).register::<Fan>(stage.clone());
    let worker = serve(worker.concurrency(3));
    stage.began("only", 1).await;
    stage.began("item", 2).await;
    let job = &one.monitor().await.unwrap().jobs[0];
    assert_eq!((job.state, job.attempts), (JobState::Running, 1));
    assert!(job.started_at.is_some());
    let items = fan.items(Fan::ITEMS, 0..3).await.unwrap();
    assert_eq!(
        Vec::from_iter(items.iter().map(|item| item.job.state)),
        [JobState::Running, JobState::Running, JobState::Pending]
    );
    gates.iter().for_each(Gate::open);
    worker.shut_down().await;
}
