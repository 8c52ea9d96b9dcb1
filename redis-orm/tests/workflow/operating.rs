//! True depths, counts over scopes, acting on many runs, and reclaiming graphs.

use std::time::Duration;

use redis_orm::prelude::*;
use testkit::{Bed, Server, eventually};

use crate::support::*;

#[tokio::test]
async fn depths_leave_out_stopped_and_deleted_runs_and_count_a_job_whose_time_has_come() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let db = bed.db.scope("a");
    let runs = db.start_many((0..600).map(|n| One { n })).await.unwrap();
    runs[5].stop().await.unwrap();
    runs[400].delete().await.unwrap();
    runs[500].stop().await.unwrap();
    runs[500].resume().await.unwrap();
    db.start_many((0..600).map(|n| One { n })).await.unwrap();
    db.start(One { n: 0 }).after(Duration::ZERO).await.unwrap();
    db.workflows().pause("default").await.unwrap();
    let depth = async || db.workflows().queues().await.unwrap().remove(0);
    let before = depth().await;
    assert_eq!(
        (before.ready, before.delayed, before.served, before.paused),
        (1199, 0, false, true)
    );
    let worker = serve(stage.worker::<One>(&bed.db).with_scopes());
    eventually("it is served, and its jobs age", async || {
        let depth = depth().await;
        depth.served && depth.oldest_ms > before.oldest_ms
    })
    .await;
    worker.shut_down().await;
}

#[tokio::test]
async fn a_fan_outs_waiting_items_are_counted_and_it_does_not_show_as_running_once_stopped() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let _gate = stage.gate("item");
    let run = bed.db.start(Fan { width: 50 }).await.unwrap();
    let worker = serve(stage.worker::<Fan>(&bed.db).concurrency(4));
    stage.began("item", 4).await;
    assert_eq!(bed.db.workflows().queues().await.unwrap()[0].ready, 46);
    run.stop().await.unwrap();
    worker.shut_down().await;
    assert_eq!(bed.db.workflows().queues().await.unwrap(), []);
    assert_eq!(
        states(&end(&run).await),
        [JobState::Pending, JobState::Waiting]
    );
}

#[tokio::test]
async fn a_handler_that_ran_still_shows_so_after_a_resume() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let run = bed.db.start(Diamond { n: 0 }).await.unwrap();
    stage.fail("left");
    stage.drain::<Diamond>(&bed.db).await;
    stage.mend("left");
    run.resume().await.unwrap();
    stage.drain::<Diamond>(&bed.db).await;
    assert_eq!(
        finished(&run).await.job("alarm").unwrap().state,
        JobState::Succeeded
    );
    assert_eq!((stage.count("alarm"), stage.count("tidy")), (1, 2));
}

#[tokio::test]
async fn counts_and_depths_can_be_read_for_all_scopes_together() {
    let bed = Bed::new().await;
    let a = bed.db.scope("a");
    for db in [&bed.db, &a, &a.scope("b"), &bed.db.scope("ab")] {
        db.start(One { n: 0 }).await.unwrap();
    }
    for (db, runs) in [(&bed.db, 4), (&a, 2)] {
        let tools = db.workflows().with_scopes();
        assert_eq!(tools.list().await.unwrap()[0].runs.running, runs);
        assert_eq!(tools.queues().await.unwrap()[0].ready, runs);
    }
}

#[tokio::test]
async fn all_the_runs_that_match_are_stopped_resumed_expired_and_deleted() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    bed.db
        .start_many((0..500).map(|n| Diamond { n: n % 2 }))
        .await
        .unwrap();
    let (all, odd) = (
        bed.db.runs::<Diamond>(),
        bed.db.runs::<Diamond>().link("User", 1),
    );
    assert_eq!(
        (odd.stop().await.unwrap(), odd.stop().await.unwrap()),
        (250, 0)
    );
    stage.drain::<Diamond>(&bed.db).await;
    assert_eq!(stage.count("last"), 250);
    assert_eq!(all.resume().await.unwrap(), 250);
    assert_eq!(
        all.clone()
            .status(RunStatus::Finished)
            .expire(Duration::ZERO)
            .await
            .unwrap(),
        250
    );
    eventually("they expire", async || all.count().await.unwrap() == 250).await;
    assert_eq!(all.delete().await.unwrap(), 250);
    stage.drain::<Diamond>(&bed.db).await;
    assert_eq!((stage.count("last"), data_keys(&bed)), (250, Vec::new()));
}

#[tokio::test]
async fn a_graph_is_reclaimed_once_no_run_uses_it() {
    workflow! { #[workflow(name = "job")] Old with s: Stage; run Act(s.clone(), "a", 0) as a; }
    workflow! { #[workflow(name = "job")] #[job(retries = 9)] New with s: Stage; run Act(s.clone(), "a", 0) as a; }
    let (server, stage) = (Server::start(), Stage::default());
    let db = one_partition(&server).await;
    let deploy_twice = async || {
        for _ in 0..2 {
            stage.drain::<New>(&db).await;
        }
        let fields: Vec<String> = server.run(&["HKEYS", "orm:{w:0}"]);
        fields
            .iter()
            .filter(|field| field.starts_with("graph:") || field.starts_with("plan:"))
            .count()
            / 3
    };
    let first = db.start(Old).await.unwrap();
    assert_eq!(deploy_twice().await, 2);
    let second = db.prepare(Old).await.unwrap();
    first.delete().await.unwrap();
    db.start(New).await.unwrap();
    assert_eq!(deploy_twice().await, 2);
    second.delete().await.unwrap();
    db.runs::<New>().delete().await.unwrap();
    assert_eq!(deploy_twice().await, 1);
    let again = db.start(Old).await.unwrap();
    stage.drain::<New>(&db).await;
    finished(&again).await;
}
