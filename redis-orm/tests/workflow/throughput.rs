//! The counts of jobs that have ended.

use std::time::{Duration, SystemTime};

use redis_orm::{Error, Workflows};
use testkit::{Bed, Server, eventually};

use crate::support::*;

const MINUTE: Duration = Duration::from_secs(60);

/// The attempts of the last hour that succeeded, failed and were retried.
async fn totals(tools: Workflows) -> [u64; 3] {
    let rows = tools.throughput(MINUTE * 5, 12).await.unwrap();
    let counts = rows
        .iter()
        .map(|row| [row.jobs.succeeded, row.jobs.failed, row.jobs.retried]);
    counts.fold([0; 3], |sum, counts| {
        std::array::from_fn(|at| sum[at] + counts[at])
    })
}

#[tokio::test]
async fn attempts_are_counted_in_their_scopes_by_all_workers_until_a_scope_is_cleared() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    stage.on("item", |_, n| {
        Box::pin(async move { if n == 3 { anyhow::bail!("odd") } else { Ok(n) } })
    });
    let acme = bed.db.scope("acme");
    bed.db
        .start_many((0..20).map(|_| Fan { width: 2 }))
        .await
        .unwrap();
    acme.start(Fan { width: 5 }).await.unwrap();
    let worker = || drain(stage.worker::<Fan>(&bed.db).with_scopes().skip_delays());
    tokio::join!(worker(), worker());
    assert_eq!(totals(bed.db.workflows()).await, [60, 0, 0]);
    assert_eq!(totals(acme.workflows()).await, [4, 1, 1]);
    assert_eq!(totals(bed.db.workflows().with_scopes()).await, [64, 1, 1]);
    acme.clear().await.unwrap();
    assert_eq!(totals(acme.workflows()).await, [0; 3]);
}

#[tokio::test]
async fn a_live_worker_adds_its_counts_once_and_they_expire() {
    let (server, stage) = (Server::start(), Stage::default());
    let db = server.connect().await;
    let serving = serve(stage.worker::<One>(&db).lease(Duration::from_secs(1)));
    finished(&db.start(One { n: 0 }).await.unwrap()).await;
    eventually("it is counted", async || {
        totals(db.workflows()).await != [0; 3]
    })
    .await;
    serving.shut_down().await;
    assert_eq!(totals(db.workflows()).await, [1, 0, 0]);
    let [key] = &server.keys("*:throughput:*")[..] else {
        panic!("it has one hour's counts")
    };
    assert!((23 * 3600..=25 * 3600).contains(&server.run::<i64>(&["TTL", key])));
}

#[tokio::test]
async fn counts_fall_in_the_periods_of_their_minutes() {
    let server = Server::start();
    let tools = server.connect().await.workflows();
    let minute_of = |time: SystemTime| {
        time.duration_since(SystemTime::UNIX_EPOCH)
            .unwrap()
            .as_secs()
            / 60
    };
    let then = minute_of(SystemTime::now()) / 30 * 30 - 600;
    for (minute, count) in [
        (then - 1, "1"),
        (then, "20"),
        (then + 29, "300"),
        (then - 1440, "4000"),
    ] {
        let key = format!("orm:{{w:0}}:throughput:{}", minute / 60);
        server.run::<()>(&["HSET", &key, &format!("{minute}:2"), count]);
    }
    let rows = tools.throughput(MINUTE * 30, 48).await.unwrap();
    let failures = rows
        .iter()
        .filter(|row| row.jobs.failed > 0)
        .map(|row| (minute_of(row.start), row.jobs.failed));
    assert_eq!(
        (rows.len(), Vec::from_iter(failures)),
        (48, vec![(then - 30, 1), (then, 320)])
    );

    for (period, periods) in [
        (MINUTE * 3 / 2, 1),
        (Duration::ZERO, 1),
        (MINUTE, 0),
        (MINUTE, 1441),
        (MINUTE * 2, usize::MAX),
    ] {
        assert!(matches!(
            tools.throughput(period, periods).await,
            Err(Error::Refused { .. })
        ));
    }
}
