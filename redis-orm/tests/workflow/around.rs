//! The functions that a worker runs around its jobs.

use std::sync::{Arc, Mutex};

use redis_orm::prelude::*;
use testkit::Bed;

use crate::support::*;

tokio::task_local! {
    static TENANT: String;
}

type Seen = Arc<Mutex<Vec<String>>>;

/// Notes each attempt as it begins and as it ends.
fn noting(worker: Worker, label: &'static str, seen: &Seen) -> Worker {
    let seen = seen.clone();
    worker.around(move |job, next| {
        let seen = seen.clone();
        async move {
            let begun = format!(
                "{label} {}.{} {:?} #{}",
                job.workflow(),
                job.name(),
                job.item(),
                job.attempt()
            );
            seen.lock().unwrap().push(begun);
            let result = next.run().await;
            let ended = result
                .as_ref()
                .map_or_else(ToString::to_string, |_| "ok".to_owned());
            seen.lock().unwrap().push(format!("{label} {ended}"));
            result
        }
    })
}

workflow! {
    #[job(retries = 1)]
    Mixed with s: Stage;
    run Act(s.clone(), "item", n) as items for n in [7];
    run Act(s.clone(), "never", 0) as never after items if false;
}

#[tokio::test]
async fn they_nest_in_order_around_each_attempt_at_a_job_and_see_its_panic() {
    let (bed, stage, seen) = (Bed::new().await, Stage::default(), Seen::default());
    stage.on("item", |cx, n| {
        Box::pin(async move {
            if cx.attempt() == 1 {
                panic!("oh")
            } else {
                Ok(n)
            }
        })
    });
    let run = bed.db.start(Mixed).await.unwrap();
    let worker = noting(stage.worker::<Mixed>(&bed.db).skip_delays(), "outer", &seen);
    drain(noting(worker, "inner", &seen)).await;
    assert_eq!(run.output(Mixed::ITEMS).await.unwrap(), Some(vec![7]));
    let attempt = |n, end| {
        let begun = ["outer", "inner"].map(|label| format!("{label} Mixed.items Some(0) #{n}"));
        [
            begun,
            ["inner", "outer"].map(|label| format!("{label} {end}")),
        ]
        .concat()
    };
    assert_eq!(
        *seen.lock().unwrap(),
        [attempt(1, "panicked: oh"), attempt(2, "ok")].concat()
    );
}

#[tokio::test]
async fn the_job_runs_inside_the_function_whose_result_counts_as_the_job_s() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    stage.on("only", |_, _| {
        Box::pin(async { Ok(TENANT.with(String::len) as u64) })
    });
    let allowed = bed.db.scope("acme").start(One { n: 0 }).await.unwrap();
    let barred = bed.db.scope("barred").start(One { n: 0 }).await.unwrap();
    let worker = stage
        .worker::<One>(&bed.db)
        .with_scopes()
        .around(|job, next| async move {
            match job.db().scope_path().concat() {
                tenant if tenant == "barred" => Err(fatal(JobError::msg("the bill is unpaid"))),
                tenant => TENANT.scope(tenant, next.run()).await,
            }
        });
    drain(worker).await;
    assert_eq!(allowed.output(One::ONLY).await.unwrap(), Some(4));
    assert_eq!(
        (error_of(&end(&barred).await, "only"), stage.count("only")),
        ("the bill is unpaid", 1)
    );
}

#[tokio::test]
async fn a_panic_in_the_function_fails_the_attempt_and_not_the_worker() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let run = bed.db.start(One { n: 0 }).await.unwrap();
    let worker = stage
        .worker::<One>(&bed.db)
        .skip_delays()
        .around(|job, next| async move {
            assert!(job.attempt() > 1, "too early");
            next.run().await
        });
    drain(worker).await;
    assert_eq!(
        error_of(&finished(&run).await, "only"),
        "panicked: too early"
    );
}
