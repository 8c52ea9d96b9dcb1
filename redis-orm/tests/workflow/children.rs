//! `start`: runs that start runs.

use std::time::Duration;

use redis_orm::Error;
use redis_orm::prelude::*;
use testkit::{Bed, Child, Server, eventually};

use crate::crashes::LEASE;
use crate::support::*;

workflow! {
    #[job(retries = 0)]
    pub Part(n: u64) with s: Stage;
    link Number(n);
    run Act(s.clone(), "part", n * 2) as doubled;
    output doubled;
}

workflow! {
    pub Single(n: u64) with s: Stage;
    start Part { n } as part;
    run Act(s.clone(), "after", part + 1) as last after part;
    output last;
}

workflow! {
    pub Many(width: u64) with s: Stage;
    start Part { n } as parts for n in 0..width;
    run Act(s.clone(), "sum", parts.iter().sum()) as sum after parts;
    output sum;
}

workflow! {
    pub Tree(depth: u64, width: u64) with s: Stage;
    start Tree { depth: depth - 1, width } as below for _ in 0..width * depth.min(1);
    run Act(s.clone(), "node", below.iter().sum::<u64>() + 1) as nodes after below;
    output nodes;
}

fn worker(stage: &Stage, db: &Db) -> Worker {
    let worker = stage.worker::<Part>(db).register::<Single>(stage.clone());
    worker
        .register::<Many>(stage.clone())
        .register::<Tree>(stage.clone())
}

async fn only_child<W>(db: &Db, parent: &Run<W>) -> Run<Part> {
    let children = parent.children(None, 10).await.unwrap().rows;
    assert_eq!(children.len(), 1);
    db.run(children[0].id).await.unwrap()
}

#[tokio::test]
async fn a_child_is_an_ordinary_run_that_knows_its_parent_and_has_its_priority() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let db = bed.db.scope("acme");
    let run = db.start(Single { n: 4 }).priority(2).await.unwrap();
    stage.drain::<Single>(&db).await;
    let (monitor, child) = (run.monitor().await.unwrap(), only_child(&db, &run).await);
    assert_eq!(
        (monitor.jobs[0].state, monitor.jobs[0].child),
        (JobState::Awaiting, Some(child.id()))
    );
    assert_eq!(
        monitor.waiting_for,
        Some(format!("the child run {} of `part`", child.id()))
    );
    let listed = db
        .runs::<Part>()
        .link("Number", 4)
        .page()
        .await
        .unwrap()
        .rows;
    assert_eq!((listed[0].parent, listed[0].priority), (Some(run.id()), 2));

    drain(worker(&stage, &bed.db).with_scopes()).await;
    assert_eq!(run.output(Single::OUTPUT).await.unwrap(), Some(9));
    assert_eq!(finished(&run).await.jobs[0].attempts, 1);
}

#[tokio::test]
async fn a_childs_output_has_the_shape_of_its_job() {
    workflow! {
        Listed(width: u64) with s: Stage;
        #[job(allow_failure, retries = 0)]
        run Act(s.clone(), if n == 1 { "broken" } else { "item" }, n) as items for n in 0..width;
        output items;
    }
    workflow! {
        Shapes with s: Stage;
        start Listed { width: 3 } as listed;
        start One { n: 1 } as silent;
        start Part { n: 1 } as skipped if false;
        #[job(allow_failure)]
        start Part { n: 2 } as failed;
        finally start One { n: 2 } as tidy;
    }
    let (bed, stage) = (Bed::new().await, Stage::default());
    stage.fail("broken");
    stage.fail("part");
    let run = bed.db.start(Shapes).await.unwrap();
    let worker = worker(&stage, &bed.db).register::<Shapes>(stage.clone());
    drain(
        worker
            .register::<Listed>(stage.clone())
            .register::<One>(stage.clone()),
    )
    .await;
    finished(&run).await;
    let listed = run.output(Shapes::LISTED).await.unwrap().unwrap();
    assert_eq!(
        Vec::from_iter(listed.into_iter().map(Result::ok)),
        [Some(0), None, Some(2)]
    );
    assert_eq!(run.output(Shapes::SILENT).await.unwrap(), Some(()));
    assert_eq!(run.output(Shapes::SKIPPED).await.unwrap(), Some(None));
    let failure = run
        .output(Shapes::FAILED)
        .await
        .unwrap()
        .unwrap()
        .unwrap_err();
    assert!(
        failure.message.ends_with("failed at `doubled`: part broke"),
        "{failure}"
    );
    assert_eq!(stage.count("only"), 2);
}

#[tokio::test]
async fn a_childs_failure_fails_its_statement_and_a_resume_reaches_the_same_child() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    stage.fail("part");
    let run = bed.db.start(Single { n: 1 }).await.unwrap();
    drain(worker(&stage, &bed.db)).await;
    let (monitor, child) = (end(&run).await, only_child(&bed.db, &run).await);
    assert_eq!(
        (monitor.status, stage.count("part")),
        (RunStatus::Failed, 1)
    );
    assert!(error_of(&monitor, "part").contains(&child.id().to_string()));
    stage.mend("part");
    run.resume().await.unwrap();
    drain(worker(&stage, &bed.db)).await;
    finished(&run).await;
    finished(&child).await;
    assert_eq!(only_child(&bed.db, &run).await.id(), child.id());
}

#[tokio::test]
async fn stop_resume_and_delete_reach_every_descendant() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let (runs, _gate) = (bed.db.runs::<Tree>(), stage.gate("node"));
    let count = async |status| runs.clone().status(status).count().await.unwrap();
    let root = bed
        .db
        .start(Tree {
            depth: 2,
            width: 15,
        })
        .await
        .unwrap();
    let serving = serve(worker(&stage, &bed.db).concurrency(300));
    stage.began("node", 225).await;
    serving.shut_down().await;

    root.stop().await.unwrap();
    // A count would finish the work itself, so the indexes are looked at directly.
    assert!(!bed.keys().iter().any(|key| key.ends_with(":runs:Tree:r")));
    assert_eq!(count(RunStatus::Stopped).await, 241);
    stage.mend("node");
    root.resume().await.unwrap();
    drain(worker(&stage, &bed.db).concurrency(50)).await;
    assert_eq!(root.output(Tree::NODES).await.unwrap(), Some(241));
    assert_eq!(count(RunStatus::Finished).await, 241);

    let first = root.children(None, 10).await.unwrap();
    let rest = root.children(first.next, 10).await.unwrap();
    assert_eq!(
        (first.rows.len(), rest.rows.len(), rest.next),
        (10, 5, None)
    );
    root.delete().await.unwrap();
    assert_eq!(data_keys(&bed), [""; 0]);
}

#[tokio::test]
async fn stopping_all_runs_fails_no_parent_and_resuming_one_reaches_a_child_that_ended_first() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let many = bed.db.start(Many { width: 250 }).await.unwrap();
    stage.drain::<Many>(&bed.db).await;
    let serving = serve(stage.worker::<Many>(&bed.db));
    bed.db.workflows().runs().stop().await.unwrap();
    serving.shut_down().await;
    let monitor = many.monitor().await.unwrap();
    assert_eq!(
        (monitor.status, monitor.jobs[0].failures),
        (RunStatus::Stopped, 0)
    );

    let single = bed.db.start(Single { n: 1 }).await.unwrap();
    stage.drain::<Single>(&bed.db).await;
    only_child(&bed.db, &single).await.stop().await.unwrap();
    single.stop().await.unwrap();
    single.resume().await.unwrap();
    drain(worker(&stage, &bed.db)).await;
    finished(&single).await;
}

#[tokio::test]
async fn a_child_that_is_mended_by_hand_is_kept_for_its_parent_and_runs_no_more() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    stage.fail("part");
    let run = bed.db.start(Single { n: 1 }).await.unwrap();
    drain(worker(&stage, &bed.db)).await;
    let child = only_child(&bed.db, &run).await;
    stage.mend("part");
    child.resume().await.unwrap();
    child.expire(Duration::ZERO).await.unwrap();
    drain(worker(&stage, &bed.db)).await;
    run.resume().await.unwrap();
    drain(worker(&stage, &bed.db)).await;
    assert_eq!(
        (run.output(Single::LAST).await.unwrap(), stage.count("part")),
        (Some(3), 2)
    );
}

#[tokio::test]
async fn a_child_from_before_a_deploy_gives_the_output_that_it_started_with() {
    workflow! {
        #[workflow(name = "Part")]
        NewPart(n: u64) with s: Stage;
        run Act(s.clone(), "part", n * 2) as doubled;
        run Act(s.clone(), "more", doubled + 100) as more after doubled;
        output more;
    }
    workflow! {
        #[workflow(name = "Single")]
        NewSingle(n: u64) with s: Stage;
        start NewPart { n } as part;
        run Act(s.clone(), "after", part + 1) as last after part;
    }
    let (bed, stage) = (Bed::new().await, Stage::default());
    let run = bed.db.start(Single { n: 1 }).await.unwrap();
    stage.drain::<Single>(&bed.db).await;
    drain(
        stage
            .worker::<NewSingle>(&bed.connect().await)
            .register::<NewPart>(stage.clone()),
    )
    .await;
    assert_eq!(run.output(Single::LAST).await.unwrap(), Some(3));
}

#[tokio::test]
async fn workers_finish_a_stop_or_a_delete_whose_caller_has_gone() {
    let (server, stage) = (Server::start(), Stage::default());
    let db = one_partition(&server).await;
    let run = db.start(Many { width: 300 }).await.unwrap();
    stage.drain::<Many>(&db).await;
    // This user's first script goes through, and the sweeps that follow it do not.
    let rules = ["on", ">secret", "~*", "&*", "+@all", "-zrangebylex"];
    server.run::<()>(&[&["ACL", "SETUSER", "hasty"][..], &rules].concat());
    let hasty = server
        .builder()
        .login("hasty", "secret")
        .connect()
        .await
        .unwrap();
    let hasty = hasty.run::<Many>(run.id()).await.unwrap();
    let indexed =
        |status| server.run::<u64>(&["ZCARD", &format!("orm:{{w:0}}:runs:Part:{status}")]);

    hasty.stop().await.unwrap_err();
    assert_eq!(indexed("r"), 300);
    stage.drain::<Many>(&db).await;
    assert_eq!((indexed("r"), indexed("s")), (0, 300));
    hasty.delete().await.unwrap_err();
    stage.drain::<Many>(&db).await;
    assert_eq!(server.keys("*:run*"), [""; 0]);
}

#[tokio::test]
async fn a_child_is_kept_until_its_parent_has_its_result_and_no_longer_than_its_parent() {
    workflow! {
        #[workflow(ttl = "1ms")]
        Brief with s: Stage;
        run Act(s.clone(), "brief", 5) as only;
        output only;
    }
    workflow! {
        Keeper with s: Stage;
        start Brief as brief;
        start Part { n: 1 } as lasting;
    }
    let (bed, stage) = (Bed::new().await, Stage::default());
    let run = bed.db.start(Keeper).await.unwrap();
    stage.drain::<Keeper>(&bed.db).await;
    drain(worker(&stage, &bed.db).register::<Brief>(stage.clone())).await;
    let briefs = bed.db.runs::<Brief>();
    assert_eq!(briefs.expire(Duration::ZERO).await.unwrap(), 1);
    assert_eq!(briefs.page().await.unwrap().rows[0].expires_at, None);
    stage.drain::<Keeper>(&bed.db).await;
    assert_eq!(run.output(Keeper::BRIEF).await.unwrap(), Some(5));
    assert_eq!(briefs.count().await.unwrap(), 0);
    run.expire(Duration::ZERO).await.unwrap();
    assert_eq!(bed.db.runs::<Part>().count().await.unwrap(), 0);
    assert_eq!(data_keys(&bed), [""; 0]);
}

#[tokio::test]
async fn a_child_that_is_stopped_or_deleted_by_itself_fails_its_statement() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let runs = bed
        .db
        .start_many([Single { n: 1 }, Single { n: 2 }])
        .await
        .unwrap();
    stage.drain::<Single>(&bed.db).await;
    only_child(&bed.db, &runs[0]).await.stop().await.unwrap();
    only_child(&bed.db, &runs[1]).await.delete().await.unwrap();
    drain(worker(&stage, &bed.db)).await;
    assert!(error_of(&end(&runs[0]).await, "part").ends_with("was stopped"));
    assert!(error_of(&end(&runs[1]).await, "part").ends_with("was deleted"));
    bed.db.runs::<Single>().resume().await.unwrap();
    drain(worker(&stage, &bed.db)).await;
    assert_eq!(runs[0].output(Single::LAST).await.unwrap(), Some(3));
    assert_eq!(runs[1].output(Single::LAST).await.unwrap(), Some(5));
}

#[tokio::test]
async fn children_nested_too_deep_fail_with_the_reason() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let deepest = bed
        .db
        .start(Tree {
            depth: 32,
            width: 1,
        })
        .await
        .unwrap();
    let too_deep = bed
        .db
        .start(Tree {
            depth: 33,
            width: 1,
        })
        .await
        .unwrap();
    drain(worker(&stage, &bed.db)).await;
    assert_eq!(deepest.output(Tree::NODES).await.unwrap(), Some(33));
    let failed = bed
        .db
        .runs::<Tree>()
        .status(RunStatus::Failed)
        .page()
        .await
        .unwrap()
        .rows;
    assert_eq!(
        (end(&too_deep).await.status, failed.len()),
        (RunStatus::Failed, 33)
    );
    let last = bed.db.run::<Tree>(failed[0].id).await.unwrap();
    assert!(error_of(&end(&last).await, "below").contains("nested in more than 32 runs"));
    assert!(last.children(None, 1).await.unwrap().rows.is_empty());
    last.delete().await.unwrap();
    assert!(matches!(
        last.children(None, 1).await,
        Err(Error::NotFound { .. })
    ));
}

#[tokio::test]
async fn a_full_server_holds_back_new_children_and_lets_parents_finish() {
    let (server, stage) = (Server::start(), Stage::default());
    let db = one_partition(&server).await;
    let early = db.start(Single { n: 1 }).await.unwrap();
    stage.drain::<Single>(&db).await;
    let late = db.start(Single { n: 2 }).await.unwrap();
    server.run::<()>(&["CONFIG", "SET", "maxmemory", "1"]);
    let serving = serve(worker(&stage, &db));
    finished(&early).await;
    eventually("the other is put off", async || {
        !late.monitor().await.unwrap().jobs[0].errors.is_empty()
    })
    .await;
    server.run::<()>(&["CONFIG", "SET", "maxmemory", "0"]);
    assert_eq!(finished(&late).await.jobs[0].attempts, 1);
    serving.shut_down().await;
}

/// `REDIS_ORM_CHILDREN` sets a larger number of children.
#[tokio::test]
async fn each_child_starts_once_and_reports_once_on_one_place_whose_worker_keeps_being_killed() {
    if let Some(args) = Child::role() {
        let (db, stage) = (testkit::connect(&args[0]).await, Stage::default());
        let serving = worker(&stage, &db).concurrency(1).lease(LEASE);
        serving
            .run_until(std::future::pending::<()>())
            .await
            .unwrap();
    }
    let width = std::env::var("REDIS_ORM_CHILDREN").map_or(300, |width| width.parse().unwrap());
    let bed = Bed::new().await;
    let run = bed.db.start(Many { width }).await.unwrap();
    let (parts, mut rng) = (bed.db.runs::<Part>(), fastrand::Rng::with_seed(15));
    // Each child takes three steps: it is started, it runs, and its result is taken.
    let steps = async || {
        let finished = parts
            .clone()
            .status(RunStatus::Finished)
            .count()
            .await
            .unwrap();
        parts.count().await.unwrap() + finished + run.monitor().await.unwrap().jobs[0].processed
    };
    let mut kills = 0;
    while run.status().await.unwrap() == RunStatus::Running {
        let goal = steps().await + rng.u64(1..width / 4);
        let _killed_when_dropped = Child::spawn(&[&bed.address()]);
        eventually("the worker gets on", async || {
            steps().await >= goal || run.status().await.unwrap().has_ended()
        })
        .await;
        kills += 1;
    }
    println!("{kills} kills");
    assert!(kills > 3);
    assert_eq!(
        run.output(Many::SUM).await.unwrap(),
        Some(width * (width - 1))
    );
    assert_eq!(
        (steps().await, parts.count().await.unwrap()),
        (3 * width, width)
    );
}
