//! Wires, outputs, conditions, fan-outs and handlers.

use std::collections::HashMap;
use std::sync::Arc;

use redis_orm::prelude::*;
use testkit::Bed;
use tokio::sync::Barrier;

use crate::support::*;

mod bare {
    use redis_orm::prelude::*;

    struct A;
    struct B;

    impl Job for A {
        type Output = ();

        async fn perform(self, _: &JobContext) -> JobResult {
            Ok(())
        }
    }

    impl Job for B {
        type Output = String;

        async fn perform(self, cx: &JobContext) -> JobResult<String> {
            Ok(cx.idempotency_key())
        }
    }

    workflow! { run A; run B after [A]; }
}

#[tokio::test]
async fn a_workflow_needs_no_header() {
    let bed = Bed::new().await;
    let run = bed.db.start(bare::Flow).await.unwrap();
    assert_eq!(run.status().await.unwrap(), RunStatus::Running);
    assert_eq!(run.output(bare::Flow::B).await.unwrap(), None);
    drain(Worker::new(&bed.db).register::<bare::Flow>(())).await;
    assert_eq!(finished(&run).await.workflow, "workflow");
    assert_eq!(run.output(bare::Flow::A).await.unwrap(), Some(()));
    assert_eq!(
        run.output(bare::Flow::B).await.unwrap(),
        Some(format!("{}:B", run.id()))
    );
}

#[tokio::test]
async fn outputs_reach_later_jobs_and_the_caller() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let worker = serve(stage.worker::<Diamond>(&bed.db));
    let run = bed.db.start(Diamond { n: 10 }).await.unwrap();
    let monitor = finished(&run).await;
    assert_eq!(run.output(Diamond::LAST).await.unwrap(), Some(11 * 12 + 10));
    assert_eq!(run.input().await.unwrap().n, 10);
    assert_eq!(stage.names()[2..], ["join", "last", "tidy"]);
    assert_eq!(monitor.link.as_ref().unwrap().to_string(), "User(10)");
    assert_eq!(
        monitor.job(Diamond::ALARM).unwrap().state,
        JobState::Skipped
    );
    let (join, last) = (monitor.job("join").unwrap(), monitor.job("last").unwrap());
    assert_eq!((join.state, join.attempts), (JobState::Succeeded, 1));
    let times = [
        monitor.started_at,
        join.started_at,
        join.ended_at,
        last.started_at,
        monitor.ended_at,
    ];
    assert!(times[0].is_some() && times.is_sorted(), "{times:?}");
    worker.shut_down().await;
}

workflow! {
    Meeting with s: Stage;
    #[job(queue = "a")] run Act(s.clone(), "parent", 0) as a;
    #[job(queue = "b")] run Act(s.clone(), "parent", 0) as b;
    run Act(s.clone(), "join", 0) as join after [a, b];
}

#[tokio::test(flavor = "multi_thread")]
async fn w1_a_join_runs_once_when_its_parents_finish_together_on_two_workers() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let runs = bed.db.start_many((0..1000).map(|_| Meeting)).await.unwrap();
    let meetings: HashMap<_, _> = runs
        .iter()
        .map(|run| (run.id(), Arc::new(Barrier::new(2))))
        .collect();
    stage.on("parent", move |cx, _| {
        let meeting = meetings[&cx.run_id()].clone();
        Box::pin(async move { Ok(meeting.wait().await.is_leader().into()) })
    });
    let other = bed.connect().await;
    let worker = |db, queue| {
        stage
            .worker::<Meeting>(db)
            .queues([queue, "default"])
            .concurrency(1000)
    };
    tokio::join!(drain(worker(&bed.db, "a")), drain(worker(&other, "b")));
    let mut joined: Vec<_> = stage
        .log()
        .iter()
        .filter(|entry| entry.1 == "join")
        .map(|entry| entry.0)
        .collect();
    joined.sort();
    assert_eq!(joined, runs.iter().map(Run::id).collect::<Vec<_>>());
    assert_eq!(
        bed.db
            .runs::<Meeting>()
            .status(RunStatus::Finished)
            .count()
            .await
            .unwrap(),
        1000
    );
}

workflow! {
    Branches with s: Stage;
    run Act(s.clone(), "e", a + b + c + d + d2) as e after [b, c];
    run Act(s.clone(), "a", 1) as a before [b, c, d];
    run Act(s.clone(), "b", a * 10) as b;
    run Act(s.clone(), "c", a * 100) as c;
    run Act(s.clone(), "d", a * 1000) as d;
    run Act(s.clone(), "d2", d * 10) as d2 after d before e;
}

#[tokio::test]
async fn w2_branches_of_different_lengths_each_run_once_before_their_join() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let run = bed.db.start(Branches).await.unwrap();
    stage.drain::<Branches>(&bed.db).await;
    assert_eq!(run.output(Branches::E).await.unwrap(), Some(11_111));
    let names = stage.names();
    assert_eq!((names.len(), names[0], names[5]), (6, "a", "e"));
}

#[tokio::test(flavor = "multi_thread")]
async fn w3_a_hundred_thousand_items_feed_one_job_in_order() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let run = bed.db.start(Fan { width: 100_000 }).await.unwrap();
    stage.drain::<Fan>(&bed.db).await;
    let monitor = finished(&run).await;
    assert_eq!((stage.count("item"), stage.count("sum")), (100_000, 1));
    assert_eq!(
        run.output(Fan::SUM).await.unwrap(),
        Some((0..100_000).sum())
    );
    assert!(
        run.output(Fan::ITEMS)
            .await
            .unwrap()
            .unwrap()
            .into_iter()
            .eq(0..100_000)
    );
    let items = monitor.job(Fan::ITEMS).unwrap();
    assert_eq!(
        (items.total, items.successes, items.failures),
        (Some(100_000), 100_000, 0)
    );
    let last = run.items(Fan::ITEMS, 99_998..100_100).await.unwrap();
    assert_eq!(
        last.iter().map(|item| item.item.get()).collect::<Vec<_>>(),
        ["99998", "99999"]
    );
    run.delete().await.unwrap();
    assert_eq!(data_keys(&bed), [""; 0]);
}

#[tokio::test]
async fn a_fan_out_over_nothing_gives_an_empty_list() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let run = bed.db.start(Fan { width: 0 }).await.unwrap();
    stage.drain::<Fan>(&bed.db).await;
    assert_eq!(run.output(Fan::ITEMS).await.unwrap(), Some(vec![]));
    assert_eq!(stage.names(), ["sum"]);
}

fn fail_multiples_of(stage: &Stage, divisor: u64) {
    stage.on("item", move |_, n| {
        Box::pin(async move {
            anyhow::ensure!(n % divisor != 0, "{n} is a multiple");
            Ok(n)
        })
    });
}

#[tokio::test]
async fn failed_items_are_listed_and_only_they_run_again() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    fail_multiples_of(&stage, 100);
    let run = bed.db.start(Fan { width: 1000 }).await.unwrap();
    stage.drain::<Fan>(&bed.db).await;
    let monitor = end(&run).await;
    assert_eq!(states(&monitor), [JobState::Failed, JobState::Waiting]);
    assert_eq!(
        (monitor.jobs[0].successes, monitor.jobs[0].failures),
        (990, 10)
    );
    assert_eq!(run.output(Fan::ITEMS).await.unwrap(), None);
    let failed = run.failed_items("items", 2..4).await.unwrap();
    assert_eq!(
        failed.iter().map(|item| item.position).collect::<Vec<_>>(),
        [200, 300]
    );
    assert_eq!(
        (failed[0].job.attempts, &*failed[0].job.errors[1].message),
        (2, "200 is a multiple")
    );

    fail_multiples_of(&stage, 500);
    run.resume().await.unwrap();
    assert_eq!(
        run.items("items", 100..101).await.unwrap()[0].job.state,
        JobState::Pending
    );
    stage.drain::<Fan>(&bed.db).await;
    assert_eq!(end(&run).await.jobs[0].failures, 2);
    stage.mend("item");
    run.resume().await.unwrap();
    stage.drain::<Fan>(&bed.db).await;
    assert_eq!(finished(&run).await.jobs[0].successes, 1000);
    assert_eq!(stage.count("item"), 1010 + 12 + 2);
    assert_eq!(run.output(Fan::SUM).await.unwrap(), Some((0..1000).sum()));
}

struct Echo<T>(T);

impl<T: redis_orm::Payload + Send + 'static> Job for Echo<T> {
    type Output = T;

    async fn perform(self, _: &JobContext) -> JobResult<T> {
        Ok(self.0)
    }
}

workflow! {
    #[job(retries = 0)]
    Shapes(n: u64, words: Vec<String>) with s: Stage;
    run Act(s.clone(), "small", n) as small if n < 10;
    run Echo<Option<u8>>(None) as nothing if words.len() > 1;
    #[job(allow_failure)]
    run Act(s.clone(), "risky", n) as risky;
    #[job(allow_failure)]
    run Act(s.clone(), "item", i as u64 + n) as items for (i, _) in words.iter().cloned().enumerate();
    run Echo<String>(format!("{small:?} {nothing:?} {risky:?} {items:?} {}", words.join("+")))
        as text after [small, nothing, risky, items];
}

#[tokio::test]
async fn conditions_give_options_and_allowed_failures_give_results() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    stage.fail("risky");
    fail_multiples_of(&stage, 2);
    let words = vec!["a".to_owned(), "王".to_owned()];
    let run = bed.db.start(Shapes { n: 10, words }).await.unwrap();
    stage.drain::<Shapes>(&bed.db).await;
    let monitor = finished(&run).await;
    assert_eq!(
        run.output(Shapes::TEXT).await.unwrap().unwrap(),
        r#"None Some(None) Err(JobFailure { message: "risky broke" }) [Err(JobFailure { message: "10 is a multiple" }), Ok(11)] a+王"#
    );
    assert_eq!(
        (monitor.jobs[0].state, monitor.jobs[2].state),
        (JobState::Skipped, JobState::Failed)
    );
    assert_eq!(run.output(Shapes::SMALL).await.unwrap(), Some(None));
    assert_eq!(
        run.output_json("items").await.unwrap().unwrap().get(),
        "[null,11]"
    );
}

#[test]
fn a_graph_draws_itself() {
    assert_eq!(
        Fan::mermaid(),
        "flowchart TD\n    j0[[\"items\"]]\n    j1[\"sum\"]\n    j0 --> j1\n"
    );
    assert!(Diamond::mermaid().contains("j4[\"on failure: alarm\"]"));
}
