//! The calls that need no workflow's type.

use std::time::{Duration, SystemTime};

use redis_orm::Error;
use redis_orm::prelude::*;
use serde_json::json;
use testkit::Bed;

use crate::support::*;

#[tokio::test]
async fn a_tool_starts_inspects_and_resumes_a_run_by_name() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    stage.drain::<Diamond>(&bed.db).await;
    let tools = bed.connect().await.workflows();
    let run = tools
        .start("Diamond", r#" { "n" : 5 } "#, None)
        .await
        .unwrap();
    stage.fail("last");
    stage.drain::<Diamond>(&bed.db).await;

    let [info] = &tools.list().await.unwrap()[..] else {
        panic!()
    };
    assert_eq!(
        (&info.graph, info.runs.failed, info.runs.finished),
        (Diamond::graph(), 1, 0)
    );
    assert_eq!(
        info.graph.edges().collect::<Vec<_>>(),
        [(0, 2), (1, 2), (2, 3)]
    );
    let page = tools
        .runs()
        .status("failed".parse().unwrap())
        .link("User", 5)
        .page()
        .await
        .unwrap();
    let run_found = tools.run(page.rows[0].id.to_string()).await.unwrap();
    assert_eq!(
        (run_found.id(), run_found.input_json().await.unwrap().get()),
        (run.id(), r#"{"n":5}"#)
    );
    assert_eq!(run.output_json("join").await.unwrap().unwrap().get(), "42");
    assert!(run.output_json("last").await.unwrap().is_none());

    let monitor = json!(run.monitor().await.unwrap());
    assert_eq!(
        (&monitor["status"], &monitor["link"]),
        (&json!("failed"), &json!({"label": "User", "id": "5"}))
    );
    assert_eq!(monitor["jobs"][3]["errors"][0]["message"], "last broke");
    assert!(monitor["ended_at"].as_str().unwrap().ends_with('Z'));

    stage.mend("last");
    run.resume().await.unwrap();
    stage.drain::<Diamond>(&bed.db).await;
    finished(&run).await;
}

workflow! { Computed(n: u64) with s: Stage; link Page(n / 10); run Act(s.clone(), "only", n) as only; }

#[tokio::test]
async fn a_start_by_name_checks_what_it_can() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    stage.drain::<Computed>(&bed.db).await;
    let tools = bed.db.workflows();
    assert!(matches!(
        tools.start("Nope", "{}", None).await,
        Err(Error::NotFound { .. })
    ));
    for (inputs, expected) in [
        ("{", "EOF"),
        ("[1]", "expected a map"),
        ("{}", "field `n`, is invalid: it is missing"),
        (r#"{"n":1,"m":2}"#, "field `m`, is invalid: it is unknown"),
        (r#"{"n":1}"#, "give the id of its linked Page"),
    ] {
        let error = tools.start("Computed", inputs, None).await.unwrap_err();
        assert!(
            matches!(error, Error::Invalid { .. }) && error.to_string().contains(expected),
            "{error}"
        );
    }
    let run = tools
        .start("Computed", r#"{"n":"one"}"#, Some("0"))
        .await
        .unwrap();
    stage.drain::<Computed>(&bed.db).await;
    assert!(error_of(&end(&run).await, "only").contains("field `n`, cannot be read"));
}

#[tokio::test]
async fn queue_depths_count_ready_and_delayed_jobs() {
    let bed = Bed::new().await;
    bed.db
        .start_many((0..300).map(|n| Diamond { n }))
        .await
        .unwrap();
    bed.db
        .start_at(SystemTime::now() + Duration::from_secs(60), One { n: 0 })
        .await
        .unwrap();
    let depths = bed.connect().await.workflows().queues().await.unwrap();
    let counts = depths.iter().map(|depth| {
        (
            &*depth.workflow,
            depth.ready,
            depth.delayed,
            depth.oldest_ms.is_some(),
        )
    });
    assert_eq!(
        Vec::from_iter(counts),
        [("Diamond", 600, 0, true), ("One", 0, 1, false)]
    );
}

#[tokio::test]
async fn every_future_can_be_spawned() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let db = bed.db.clone();
    let calls = async move {
        let (numbers, tools) = ([1, 2], db.workflows());
        let run = db
            .start_many(numbers.iter().map(|&n| Fan { width: n }))
            .await?
            .remove(0);
        stage.worker::<Fan>(&db).run_until_idle().await?;
        let run = db.run::<Fan>(run.id()).await?;
        run.wait().await?;
        run.items("items", 0..1).await?;
        tools.list().await?;
        tools.queues().await?;
        tools.runs().page().await?;
        tools
            .start("Fan", r#"{"width":1}"#, None)
            .await?
            .stop()
            .await?;
        run.output(Fan::ITEMS).await
    };
    assert_eq!(tokio::spawn(calls).await.unwrap().unwrap(), Some(vec![0]));
}
