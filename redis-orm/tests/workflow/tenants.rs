//! One worker for many scopes.

use std::time::Duration;

use redis_orm::{Error, workflow};
use testkit::{Bed, Proxy, Server, eventually};

use crate::crashes::LEASE;
use crate::support::*;

#[tokio::test]
async fn a_worker_serves_its_scope_and_all_inside_it_and_a_job_gets_its_runs_scope() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    stage.on("last", |cx, _| {
        Box::pin(async move { Ok(cx.db().runs::<Diamond>().count().await?) })
    });
    let top = bed.db.scope("top");
    let outside = [bed.db.clone(), bed.db.scope("topper")];
    let worker = serve(stage.worker::<Diamond>(&top).with_scopes());
    for db in &outside {
        db.start(Diamond { n: 0 }).await.unwrap();
    }
    let inside = [
        top.clone(),
        top.scope("a b/:{"),
        top.scope(""),
        top.scope("x").scope("y"),
    ];
    for db in &inside {
        let run = db
            .start(Diamond { n: 1 })
            .after(Duration::from_millis(20))
            .await
            .unwrap();
        finished(&run).await;
        assert_eq!(run.output(Diamond::LAST).await.unwrap(), Some(1));
        assert_eq!(db.workflows().workers().await.unwrap().len(), 1);
        assert!(matches!(
            bed.db.run::<Diamond>(run.id()).await,
            Err(Error::NotFound { .. })
        ));
    }
    worker.shut_down().await;
    assert_eq!(stage.count("left"), inside.len());
    assert_eq!(top.scopes().await.unwrap(), ["", "a b/:{", "x"]);
}

#[tokio::test]
async fn one_scopes_backlog_does_not_hold_up_anothers_job() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let db = bed.builder().run_partitions(2).connect().await.unwrap();
    for db in [db.clone(), db.scope("busy"), db.scope("busier")] {
        db.start_many((0..1000).map(|_| One { n: 0 }))
            .await
            .unwrap();
    }
    for tenant in 0..10 {
        db.scope(tenant)
            .start(One { n: 1 })
            .priority(-1)
            .await
            .unwrap();
    }
    drain(stage.worker::<One>(&db).with_scopes().concurrency(4)).await;
    let numbers = stage.numbers();
    let last = numbers.iter().rposition(|&n| n == 1);
    assert!(
        numbers.len() == 3010 && last < Some(500),
        "{} {last:?}",
        numbers.len()
    );
}

#[tokio::test]
async fn a_scope_keeps_its_order_and_priorities() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let scope = bed.db.scope("a");
    scope.start_many((1..300).map(|n| One { n })).await.unwrap();
    scope.start(One { n: 0 }).priority(1).await.unwrap();
    drain(stage.worker::<One>(&bed.db).with_scopes().concurrency(1)).await;
    assert_eq!(stage.numbers(), Vec::from_iter(0..300));
}

/// `REDIS_ORM_SCOPES` sets a larger number of scopes.
#[tokio::test]
async fn idle_scopes_cost_a_worker_no_connection_and_no_command() {
    let (server, stage) = (Server::start(), Stage::default());
    let db = server.connect().await;
    let worker = serve(stage.worker::<One>(&db).with_scopes());
    finished(&db.start(One { n: 0 }).await.unwrap()).await;
    let connections = || server.run::<String>(&["CLIENT", "LIST"]).lines().count();
    let before = connections();
    let scopes = std::env::var("REDIS_ORM_SCOPES").map_or(500, |scopes| scopes.parse().unwrap());
    for n in 0..scopes {
        db.scope(n).start(One { n }).await.unwrap();
    }
    for n in 0..scopes {
        finished_runs(&db.scope(n), 1).await;
    }
    let (calls, started) = (server.sent("evalsha"), std::time::Instant::now());
    // Only the passing of time can show that nothing happens in it.
    tokio::time::sleep(Duration::from_secs(1)).await;
    let calls = server.sent("evalsha") - calls;
    assert!(
        calls <= 20 * (1 + started.elapsed().as_secs() as usize),
        "{calls}"
    );
    assert!(connections() <= before);
    assert_eq!(server.keys("*:lane*"), [""; 0]);
    worker.shut_down().await;
}

#[tokio::test]
async fn a_scopes_dead_worker_is_taken_over_and_its_expired_runs_are_reclaimed() {
    let (server, stage) = (Server::start(), Stage::default());
    let (db, proxy) = (server.connect().await, Proxy::to(&server));
    stage.on("only", |_, _| Box::pin(std::future::pending()));
    db.scope("a")
        .start(One { n: 0 })
        .ttl(Duration::from_millis(50))
        .await
        .unwrap();
    let doomed = stage.worker::<One>(&proxy.connect().await.scope("a"));
    let _cut_off = serve(doomed.lease(LEASE).grace(Duration::ZERO));
    stage.began("only", 1).await;
    proxy.refuse();
    stage.mend("only");
    let worker = serve(stage.worker::<One>(&db).with_scopes().lease(LEASE));
    stage.began("only", 2).await;
    eventually("it is reclaimed", async || server.keys("*:run*").is_empty()).await;
    worker.shut_down().await;
}

#[tokio::test]
async fn stopping_a_run_or_clearing_its_scope_signals_a_worker_further_out() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let (scope, _gate) = (bed.db.scope("a"), stage.gate("only"));
    // The lease is too long for a renewal to bring the news.
    let worker = stage.worker::<One>(&bed.db).with_scopes().concurrency(1);
    let worker = serve(worker.lease(Duration::from_secs(3600)));
    let runs = scope
        .scope("b")
        .start_many((0..5).map(|n| One { n }))
        .await
        .unwrap();
    stage.began("only", 1).await;
    runs[0].stop().await.unwrap();
    stage.began("only", 2).await;
    stage.mend("only");
    scope.clear().await.unwrap();
    finished(&bed.db.scope("c").start(One { n: 9 }).await.unwrap()).await;
    worker.shut_down().await;
    let left = bed.keys();
    assert!(
        !left
            .iter()
            .any(|key| key.contains("/a") || key.contains(":lane")),
        "{left:?}"
    );
}

#[tokio::test]
async fn a_scope_whose_results_may_release_jobs_still_waits_for_its_turn() {
    workflow! {
        Guarded(n: u64) with s: Stage;
        run Act(s.clone(), "work", n) as work;
        on failure run Act(s.clone(), "alarm", n) as alarm;
    }
    let (bed, stage) = (Bed::new().await, Stage::default());
    for (n, db) in (0..).zip([bed.db.clone(), bed.db.scope("x"), bed.db.scope("y")]) {
        db.start_many((0..100).map(|_| Guarded { n }))
            .await
            .unwrap();
    }
    drain(
        stage
            .worker::<Guarded>(&bed.db)
            .with_scopes()
            .concurrency(1),
    )
    .await;
    let first = &stage.numbers()[..90];
    assert!(
        (0..3).all(|n| first.iter().filter(|&&began| began == n).count() >= 10),
        "{first:?}"
    );
}

#[tokio::test]
async fn a_scope_does_not_go_on_with_a_run_ahead_of_its_own_higher_priority() {
    workflow! {
        Pair with s: Stage;
        run Act(s.clone(), "first", 0) as first;
        run Act(s.clone(), "second", 0) as second after first;
    }
    let (bed, stage) = (Bed::new().await, Stage::default());
    let (scope, gate) = (bed.db.scope("a"), stage.gate("first"));
    let pair = scope.start(Pair).await.unwrap();
    let worker = stage.worker::<One>(&bed.db).register::<Pair>(stage.clone());
    let worker = serve(worker.with_scopes().concurrency(1));
    stage.began("first", 1).await;
    for n in 0..5 {
        scope.start(One { n }).priority(1).await.unwrap();
    }
    gate.open();
    finished(&pair).await;
    assert_eq!(stage.names().last(), Some(&"second"), "{:?}", stage.names());
    worker.shut_down().await;
}

#[tokio::test]
async fn a_higher_priority_that_a_worker_does_not_serve_does_not_hold_it_up() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let scope = bed.db.scope("a");
    scope.start(Fan { width: 1 }).priority(1).await.unwrap();
    let run = scope.start(One { n: 0 }).await.unwrap();
    drain(stage.worker::<One>(&bed.db).with_scopes()).await;
    finished(&run).await;
}
