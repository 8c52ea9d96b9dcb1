//! The order in which runs begin.

use std::time::Duration;

use redis_orm::prelude::*;
use testkit::{Bed, Server};

use crate::support::*;

workflow! {
    Other(n: u64) with s: Stage;
    run Act(s.clone(), "other", n) as only;
}

#[tokio::test]
async fn one_worker_with_one_place_keeps_the_order_across_workflows_and_partitions() {
    let (server, stage) = (Server::start(), Stage::default());
    let db = server.connect().await;
    for n in 0..150 {
        match n % 3 {
            0 => drop(db.start_once(n, One { n }).await.unwrap()),
            1 => drop(db.start(Other { n }).await.unwrap()),
            _ => drop(db.start(One { n }).after(Duration::ZERO).await.unwrap()),
        }
    }
    db.start_many((150..500).map(|n| One { n })).await.unwrap();
    drain(
        stage
            .worker::<One>(&db)
            .register::<Other>(stage.clone())
            .concurrency(1),
    )
    .await;
    assert_eq!(stage.numbers(), Vec::from_iter(0..500));
}

#[tokio::test]
async fn a_higher_priority_goes_first_in_every_partition() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let priority = |n: u64| [0, i8::MIN, 5, i8::MAX, -1][n as usize % 5];
    for n in 0..40 {
        let run = bed
            .db
            .start_once(n, One { n })
            .priority(priority(n))
            .await
            .unwrap();
        assert_eq!(run.monitor().await.unwrap().priority, priority(n));
    }
    drain(stage.worker::<One>(&bed.db).concurrency(1)).await;
    let mut expected = Vec::from_iter(0..40);
    expected.sort_by_key(|&n| std::cmp::Reverse(priority(n)));
    assert_eq!(stage.numbers(), expected);
}

#[tokio::test]
async fn a_priority_holds_for_later_jobs_items_retries_and_a_resume() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    bed.db.start_many((0..5).map(|n| One { n })).await.unwrap();
    let run = bed.db.prepare(Fan { width: 3 }).priority(1).await.unwrap();
    run.start().await.unwrap();
    run.stop().await.unwrap();
    run.resume().await.unwrap();
    stage.on("item", |cx, n| {
        Box::pin(async move {
            anyhow::ensure!(cx.attempt() > 1, "not yet");
            Ok(n)
        })
    });
    let worker = stage.worker::<One>(&bed.db).register::<Fan>(stage.clone());
    drain(worker.concurrency(1).skip_delays()).await;
    assert_eq!(
        stage.names(),
        [&["item"; 6][..], &["sum"], &["only"; 5]].concat()
    );
}

#[tokio::test]
async fn a_run_under_way_ends_before_the_backlog_begins() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    workflow! {
        Pair(n: u64) with s: Stage;
        run Act(s.clone(), "first", n) as first;
        run Act(s.clone(), "second", n) as second after first;
    }
    bed.db
        .start_many((0..200).map(|n| Pair { n }))
        .await
        .unwrap();
    drain(stage.worker::<Pair>(&bed.db).concurrency(1)).await;
    // A partition that is slow to answer is passed over, which may part a few pairs.
    let pairs = stage
        .numbers()
        .windows(2)
        .filter(|pair| pair[0] == pair[1])
        .count();
    assert!(pairs > 190, "{pairs}");
}

/// `REDIS_ORM_BACKLOG` sets a larger backlog.
#[tokio::test]
async fn several_workers_displace_a_run_by_no_more_than_a_bound_whatever_the_backlog() {
    let backlog = std::env::var("REDIS_ORM_BACKLOG").map_or(20_000, |runs| runs.parse().unwrap());
    let (bed, stage) = (Bed::new().await, Stage::default());
    // One partition has a long stretch to itself, so workers must not just go round the partitions.
    let keys = (0..).filter(|key: &u64| {
        sha1_smol::Sha1::from(key.to_string()).digest().bytes()[3].is_multiple_of(16)
    });
    for (n, key) in (0..2000).zip(keys) {
        bed.db.start_once(key, One { n }).await.unwrap();
    }
    for first in (2000..backlog).step_by(2000) {
        bed.db
            .start_many((first..first + 2000).map(|n| One { n }))
            .await
            .unwrap();
    }
    let worker = || drain(stage.worker::<One>(&bed.db).concurrency(20));
    tokio::join!(worker(), worker(), worker());
    let numbers = stage.numbers();
    // A worker that the machine holds up starts its jobs late, which is why only early starts are measured.
    let earliest = numbers
        .iter()
        .zip(0..)
        .map(|(n, position)| n.saturating_sub(position))
        .max();
    assert_eq!(numbers.len() as u64, backlog);
    assert!(earliest < Some(1000), "{earliest:?}");
}
