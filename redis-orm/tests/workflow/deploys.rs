//! Runs in flight while their workflow's code changes.

use redis_orm::prelude::*;
use redis_orm::{Error, StateOf};
use testkit::{Bed, eventually};

use crate::support::*;

workflow! {
    #[workflow(name = "Order")] Old(n: u64) with s: Stage;
    run Act(s.clone(), "pay", n) as pay;
    run Act(s.clone(), "pack", 2) as pack after pay;
    run Act(s.clone(), "ship", 3) as ship after pack;
}

workflow! {
    #[workflow(name = "Order")] Added(n: u64) with s: Stage;
    run Act(s.clone(), "audit", 0) as audit before ship;
    run Act(s.clone(), "ship", pay * 100 + n) as ship after pack;
    run Act(s.clone(), "pack", 2) as pack after pay;
    run Act(s.clone(), "pay", n) as pay;
}

workflow! {
    #[workflow(name = "Order")] Removed(n: u64) with s: Stage;
    run Act(s.clone(), "pay", n) as pay;
    run Act(s.clone(), "ship", 3) as ship after pay;
}

workflow! {
    #[workflow(name = "Order", version = 2)] Retyped(n: String) with s: Stage;
    run Act(s.clone(), "pay", n.len() as u64) as pay;
}

workflow! {
    #[workflow(name = "Order")] Rewired(n: u64) with s: Stage;
    run Act(s.clone(), "pay", pack) as pay after pack;
    run Act(s.clone(), "pack", 2) as pack;
    run Act(s.clone(), "ship", 3) as ship;
}

#[tokio::test]
async fn w11_an_old_run_finishes_on_its_own_graph_after_a_job_is_added() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let old = bed.db.start(Old { n: 4 }).await.unwrap();
    stage.drain::<Added>(&bed.connect().await).await;
    assert_eq!(finished(&old).await.jobs.len(), 3);
    assert_eq!(stage.names(), ["pay", "pack", "ship"]);
    let seen_by_new_code = bed.db.run::<Added>(old.id()).await.unwrap();
    assert_eq!(
        seen_by_new_code.output(Added::SHIP).await.unwrap(),
        Some(404)
    );
    assert!(matches!(
        seen_by_new_code.output(Added::AUDIT).await,
        Err(Error::NotFound { .. })
    ));
}

/// A worker of `W` runs its own runs, and leaves an old one untouched for this reason.
async fn refuses<W: Workflow>(inputs: W, reason: &str)
where
    Stage: StateOf<W>,
{
    let (bed, stage) = (Bed::new().await, Stage::default());
    let db = bed.builder().run_partitions(1).connect().await.unwrap();
    let old = db.start(Old { n: 4 }).await.unwrap();
    let worker = serve(stage.worker::<W>(&db));
    finished(&db.start(inputs).await.unwrap()).await;
    let shown = async || {
        old.monitor()
            .await
            .unwrap()
            .waiting_for
            .is_some_and(|shown| shown.contains(reason))
    };
    eventually(reason, shown).await;
    assert!(stage.log().iter().all(|entry| entry.0 != old.id()));
    old.stop().await.unwrap();
    assert_eq!(end(&old).await.status, RunStatus::Stopped);
    worker.shut_down().await;

    old.resume().await.unwrap();
    stage.drain::<Old>(&db).await;
    finished(&old).await;
}

#[tokio::test]
async fn w11_a_worker_leaves_alone_the_runs_that_it_cannot_finish() {
    refuses(Removed { n: 1 }, "no job `pack`").await;
    refuses(Retyped { n: "1".to_owned() }, "version 2").await;
    refuses(Rewired { n: 1 }, "`pay` uses `pack`").await;
}

/// An alias, so that only the type can tell that the input is optional.
type Coupon = Option<u64>;

workflow! {
    #[workflow(name = "Order")] Optional(n: u64, coupon: Coupon) with s: Stage;
    run Act(s.clone(), "pay", n) as pay;
    run Act(s.clone(), "pack", coupon.unwrap_or(77)) as pack after pay;
    run Act(s.clone(), "ship", 3) as ship after pack;
}

#[tokio::test]
async fn a_run_in_flight_has_none_for_an_optional_input_that_was_added() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let old = bed.db.start(Old { n: 4 }).await.unwrap();
    stage.drain::<Optional>(&bed.db).await;
    assert_eq!(old.output(Old::PACK).await.unwrap(), Some(77));
    let seen_by_new_code = bed.db.run::<Optional>(old.id()).await.unwrap();
    assert_eq!(seen_by_new_code.input().await.unwrap().coupon, None);
}

#[tokio::test]
async fn a_worker_leaves_alone_a_run_that_lacks_a_required_input() {
    workflow! {
        #[workflow(name = "Order")] Required(n: u64, coupon: u64) with s: Stage;
        run Act(s.clone(), "pay", n + coupon) as pay;
    }
    refuses(Required { n: 1, coupon: 2 }, "the input `coupon`").await;
}

#[tokio::test]
async fn an_old_worker_leaves_alone_a_run_with_an_input_that_it_would_ignore() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let (n, coupon) = (4, Some(5));
    let new = bed.db.start(Optional { n, coupon }).await.unwrap();
    stage.drain::<Old>(&bed.db).await;
    stage.drain::<Optional>(&bed.db).await;
    assert_eq!(new.output(Optional::PACK).await.unwrap(), Some(5));
}

#[tokio::test]
async fn a_worker_may_name_a_queue_that_only_older_runs_use() {
    workflow! {
        #[workflow(name = "Order")] #[job(queue = "orders")] Moved(n: u64) with s: Stage;
        run Act(s.clone(), "pay", n) as pay;
        run Act(s.clone(), "pack", 2) as pack after pay;
        run Act(s.clone(), "ship", 3) as ship after pack;
    }
    let (bed, stage) = (Bed::new().await, Stage::default());
    let old = bed.db.start(Old { n: 4 }).await.unwrap();
    drain(stage.worker::<Moved>(&bed.db).queues(["orders", "default"])).await;
    finished(&old).await;
}

#[tokio::test]
async fn two_workflows_cannot_share_a_name_by_default() {
    mod billing {
        use super::*;
        workflow! { pub Nightly with s: Stage; run Act(s.clone(), "job", 0); }
    }
    mod search {
        use super::*;
        workflow! { pub Nightly with s: Stage; run Act(s.clone(), "job", 1); }
    }
    let (bed, stage) = (Bed::new().await, Stage::default());
    let (db, run) = (
        bed.db.scope("a"),
        bed.db.start(billing::Nightly).await.unwrap(),
    );
    let worker = stage.worker::<search::Nightly>(&bed.db);
    for error in [
        db.start(search::Nightly).await.unwrap_err(),
        db.start_many([search::Nightly]).await.unwrap_err(),
        bed.db.run::<search::Nightly>(run.id()).await.unwrap_err(),
        bed.db.runs::<search::Nightly>().count().await.unwrap_err(),
        worker.run_until_idle().await.unwrap_err(),
    ] {
        assert!(error.to_string().contains("#[workflow(name = "), "{error}");
    }
    assert_eq!(stage.log(), []);
}
