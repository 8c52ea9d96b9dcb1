//! Paused queues.

use redis_orm::prelude::*;
use testkit::Bed;

use crate::support::*;

workflow! {
    Letter with s: Stage;
    run Act(s.clone(), "write", 0) as write;
    #[job(queue = "mail/é")]
    run Act(s.clone(), "send", 0) as send after write;
}

#[tokio::test]
async fn no_job_of_a_paused_queue_is_claimed_in_any_nested_scope_until_it_is_unpaused() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let (tools, scope) = (bed.db.workflows(), bed.db.scope("a").scope("b"));
    tools.pause("mail/é").await.unwrap();
    tools.pause("mail").await.unwrap();
    tools.unpause("mail").await.unwrap();
    let runs = [
        bed.db.start(Letter).await.unwrap(),
        scope.start(Letter).priority(2).await.unwrap(),
    ];
    drain(stage.worker::<Letter>(&scope)).await;
    drain(stage.worker::<Letter>(&bed.db).with_scopes()).await;
    assert_eq!(stage.names(), ["write", "write"]);
    assert_eq!(scope.workflows().paused().await.unwrap(), ["mail/é"]);
    let reason = runs[1].monitor().await.unwrap().waiting_for;
    assert_eq!(reason.as_deref(), Some("the queue `mail/é` to be unpaused"));

    let worker = serve(stage.worker::<Letter>(&bed.db).with_scopes());
    tools.unpause("mail/é").await.unwrap();
    for run in &runs {
        finished(run).await;
    }
    worker.shut_down().await;
}

#[tokio::test]
async fn a_scopes_pause_holds_up_no_other_scope() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let paused = bed.db.scope("paused");
    paused.workflows().pause("default").await.unwrap();
    let held = paused.scope("inner").start(One { n: 0 }).await.unwrap();
    let worker = serve(stage.worker::<One>(&bed.db).with_scopes());
    for n in 1..40 {
        finished(&bed.db.scope(n).start(One { n }).await.unwrap()).await;
    }
    assert!(!stage.numbers().contains(&0));
    paused.workflows().unpause("default").await.unwrap();
    finished(&held).await;
    worker.shut_down().await;
}

#[tokio::test]
async fn a_queue_that_only_a_nested_scope_has_paused_leaves_a_worker_idle() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let paused = bed.db.scope("paused");
    paused.workflows().pause("default").await.unwrap();
    paused.start(One { n: 0 }).await.unwrap();
    for n in 1..300 {
        paused.scope(n).start(One { n }).await.unwrap();
    }
    drain(stage.worker::<One>(&bed.db).with_scopes()).await;
    assert_eq!(stage.count("only"), 0);
    paused.workflows().unpause("default").await.unwrap();
    drain(stage.worker::<One>(&bed.db).with_scopes()).await;
    assert_eq!(stage.count("only"), 300);
}
