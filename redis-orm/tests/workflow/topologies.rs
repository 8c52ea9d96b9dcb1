//! Workers on a cluster and under Sentinel, while slots move and primaries die.

use std::time::Duration;

use crate::support::*;

#[cfg(feature = "cluster")]
#[tokio::test(flavor = "multi_thread")]
async fn runs_spread_over_a_cluster_and_outlive_slot_moves_and_a_fail_over() {
    let (mut cluster, stage) = (testkit::Cluster::for_faults(), Stage::default());
    let urls = cluster.urls();
    let db = redis_orm::Db::builder(&urls[0])
        .seeds(&urls[1..])
        .connect()
        .await
        .unwrap();
    db.start_many((0..1600).map(|n| Diamond { n }))
        .await
        .unwrap();
    for primary in cluster.primaries() {
        assert!(cluster.servers[primary].keys("*:run:*").len() >= 100);
    }
    let gate = stage.gate("last");
    let worker = serve(
        stage
            .worker::<Diamond>(&db)
            .concurrency(50)
            .lease(Duration::from_secs(1)),
    );
    stage.began("left", 1).await;
    for partition in 0..3 {
        cluster.move_slot(&format!("orm:{{w:{partition}}}"), || {});
    }
    stage.began("last", 50).await;
    cluster.settle();
    let doomed = cluster.owner("orm:{w:0}");
    gate.open();
    cluster.kill_primary(doomed);
    finished_runs(&db, 1600).await;
    worker.shut_down().await;
}

#[cfg(feature = "sentinel")]
#[tokio::test(flavor = "multi_thread")]
async fn a_worker_follows_a_sentinel_fail_over() {
    let (mut sentinels, stage) = (testkit::Sentinels::start(), Stage::default());
    let db = sentinels.builder().connect().await.unwrap();
    let gate = stage.gate("last");
    db.start_many((0..200).map(|n| Diamond { n }))
        .await
        .unwrap();
    let worker = serve(stage.worker::<Diamond>(&db).lease(Duration::from_secs(1)));
    stage.began("last", 10).await;
    sentinels.settle();
    gate.open();
    sentinels.kill_primary();
    finished_runs(&db, 200).await;
    worker.shut_down().await;
}
