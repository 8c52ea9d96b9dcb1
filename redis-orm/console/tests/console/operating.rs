//! What is wrong with workflows, and putting it right, by the dashboard and by the command.

use std::future::pending;
use std::time::Duration;

use redis_orm::prelude::*;
use redis_orm_console::Dashboard;
use serde_json::json;
use testkit::{Bed, Server, eventually, within};

use crate::cli::Cli;
use crate::http::{get, post, shows};
use crate::shop::Welcome;
use crate::{desk, failed_run};

#[tokio::test]
async fn an_unserved_or_paused_queue_comes_first_and_is_paused_from_either_side() {
    let bed = Bed::new().await;
    let (app, cli) = (Dashboard::new(bed.db.clone()).router(), Cli::on(&bed));
    assert_eq!(cli.json(&["status"]).await, json!([]));
    bed.db
        .start_many((0..300).map(|customer| Welcome { customer }))
        .await
        .unwrap();
    let unserved = "No worker serves the queue “default”. It holds 300 jobs of Welcome, and the oldest has waited";
    let page = shows(&app, "/overview", unserved).await;
    assert!(page.find(unserved) < page.find("tiles"));
    let ended = cli.run(&["status"]).await;
    assert!(ended.code == 5 && ended.out.contains(unserved), "{ended:?}");

    assert_eq!(post(&app, "/pause", "queue=default").await.1, "overview");
    shows(
        &app,
        "/overview",
        "The queue “default” is paused. It holds 300",
    )
    .await;
    assert!(
        cli.text(&["queues", "list"])
            .await
            .contains("unserved, paused")
    );
    let (status, page) = post(&app, "/in/@acme/unpause", "queue=default").await;
    assert!(status == 409 && page.contains("a scope around"), "{page}");
    assert_eq!(
        cli.run(&["queues", "unpause", "default", "--scope", "acme"])
            .await
            .code,
        1
    );
    cli.text(&["queues", "unpause", "default"]).await;
    cli.text(&["queues", "pause", "mail"]).await;
    assert_eq!(bed.db.workflows().paused().await.unwrap(), ["mail"]);
    shows(&app, "/overview", "“mail” is paused. No job waits").await;
    post(&app, "/unpause", "queue=mail").await;
    assert!(bed.db.workflows().paused().await.unwrap().is_empty());
}

#[tokio::test]
async fn runs_that_no_code_can_take_are_told_with_the_reason() {
    workflow! { #[workflow(name = "Pay", version = 1)] Old(); run desk::Transfer { cents: 1 }; }
    workflow! { #[workflow(name = "Pay", version = 2)] New(); run desk::Transfer { cents: 1 }; }
    let bed = Bed::new().await;
    bed.db.start(Old {}).await.unwrap();
    let worker = Worker::new(&bed.db).register::<New>(());
    tokio::spawn(
        worker
            .lease(Duration::from_secs(3))
            .run_until(pending::<()>()),
    );
    let told = "can take some runs in the queue “default”: the run has version 1";
    shows(&Dashboard::new(bed.db.clone()).router(), "/overview", told).await;
}

#[tokio::test]
async fn ended_runs_that_hold_a_tenth_of_the_memory_are_told() {
    workflow! { Heavy(text: String); run desk::Transfer { cents: text.len() as u32 }; }
    let server = Server::with_args(&["--maxmemory", "50mb"]);
    let db = server.connect().await;
    let text = || "x".repeat(500_000);
    db.start_many((0..16).map(|_| Heavy { text: text() }))
        .await
        .unwrap();
    assert!(db.workflows().ended_bytes().await.unwrap().is_empty());
    db.runs::<Heavy>().stop().await.unwrap();
    let bytes = db.workflows().ended_bytes().await.unwrap()["Heavy"];
    assert!((8_000_000..12_000_000).contains(&bytes), "{bytes}");
    shows(
        &Dashboard::new(db).router(),
        "/overview",
        "Ended runs hold about",
    )
    .await;
}

#[tokio::test]
async fn runs_are_listed_across_scopes_newest_first() {
    let bed = Bed::new().await;
    let scopes = [
        bed.db.clone(),
        bed.db.scope("a/b"),
        bed.db.scope("x").scope("y"),
    ];
    let mut started = Vec::new();
    for (customer, db) in (0..7).zip(scopes.iter().cycle()) {
        let run = db.start(Welcome { customer }).await.unwrap();
        started.push((run.id(), db.scope_path()));
    }
    started.sort_by(|a, b| b.cmp(a));
    let runs = bed.db.workflows().runs().with_scopes().await.unwrap();
    let first = runs.page(None, 4).await.unwrap();
    let second = runs.page(first.next, 4).await.unwrap();
    let listed = first.rows.into_iter().chain(second.rows);
    assert_eq!(
        Vec::from_iter(listed.map(|run| (run.summary.id, run.scope))),
        started
    );
    assert_eq!(second.next, None);

    let app = Dashboard::new(bed.db.clone()).router();
    let page = shows(&app, "/runs?all_scopes=true&link=Customer(2)", "1 run").await;
    assert!(page.contains(r#"href="in/@x@y/run?id="#), "{page}");
    let page = shows(&app, "/in/@x/runs?all_scopes=true", "2 runs").await;
    assert!(page.contains(r#"href="../../in/@x@y/run?id="#), "{page}");
    shows(&app, "/runs", "3 runs").await;
    let args = ["runs", "list", "--all-scopes", "--link", "Customer:1"];
    assert_eq!(
        Cli::on(&bed).json(&args).await["rows"][0]["scope"],
        json!(["a/b"])
    );
}

#[tokio::test]
async fn an_action_on_many_runs_changes_those_that_its_question_counted() {
    let bed = Bed::new().await;
    let (db, acme) = (&bed.db, bed.db.scope("acme"));
    let (app, cli) = (Dashboard::new(db.clone()).router(), Cli::on(&bed));
    db.start_many((0..3).map(|customer| Welcome { customer }))
        .await
        .unwrap();
    db.start(Welcome { customer: 3 })
        .await
        .unwrap()
        .stop()
        .await
        .unwrap();
    let inside = acme.start(Welcome { customer: 4 }).await.unwrap();
    let other = db.start(desk::Payout { cents: 1 }).await.unwrap();

    let question = "Stop 3 prepared or running runs of Welcome?";
    let page = shows(&app, "/confirm?workflow=Welcome&act=Stop", question).await;
    let until = page.split(r#"name="until" value=""#).nth(1).unwrap();
    let until = until.split('"').next().unwrap();
    tokio::time::sleep(Duration::from_millis(2)).await;
    let later = db.start(Welcome { customer: 5 }).await.unwrap();
    // As if a third had been resumed while a question about two was open.
    let form = format!("act=Stop&until={until}&count=2");
    assert_eq!(post(&app, "/act?workflow=Welcome", &form).await.0, 409);
    assert!(page.contains(r#"name="count" value="3""#));
    let form = format!("act=Stop&until={until}&count=3");
    let listing = post(&app, "/act?workflow=Welcome", &form).await.1;
    shows(&app, &format!("/{listing}"), "Stopped 3 runs.").await;
    for status in [
        inside.status().await,
        other.status().await,
        later.status().await,
    ] {
        assert_eq!(status.unwrap(), RunStatus::Running);
    }

    let declined = cli.answering("n\n", &["runs", "resume-all"]).await;
    assert!(
        declined.code == 1 && declined.err.contains("Resume 4 failed or stopped runs"),
        "{declined:?}"
    );
    let declined = cli.answering("n\n", &["runs", "rm-all"]).await;
    assert!(
        declined.err.contains("children are deleted"),
        "{declined:?}"
    );
    for (line, changed) in [
        ("runs resume-all --link Customer:3", 1),
        ("runs rm-all --status stopped", 3),
        ("runs stop-all --workflow Welcome --all-scopes", 3),
        ("runs rm-all", 3),
    ] {
        let args = Vec::from_iter(line.split(' ').chain(["--yes"]));
        assert_eq!(cli.json(&args).await["changed"], changed, "{line}");
    }
    assert_eq!(inside.status().await.unwrap(), RunStatus::Stopped);
}

#[tokio::test]
async fn a_signal_is_sent_and_parents_and_children_lead_to_each_other() {
    let bed = Bed::new().await;
    let (app, cli) = (Dashboard::new(bed.db.clone()).router(), Cli::on(&bed));
    tokio::spawn(desk::worker(&bed.db).run_until(pending::<()>()));
    let run = bed.db.start(desk::Refund { order: 1 }).await.unwrap();
    let (id, page) = (run.id().to_string(), format!("/run?id={}", run.id()));
    shows(
        &app,
        &page,
        "waiting for the signal `approved` of type `u32`",
    )
    .await;
    let form = |json| format!("id={id}&job=approved&json={json}");
    assert_eq!(post(&app, "/signal", &form("{")).await.0, 400);
    assert_eq!(
        cli.run(&["runs", "signal", &id, "approved", "{"])
            .await
            .code,
        2
    );
    post(&app, "/signal", &form("true")).await;
    shows(&app, &page, "expected u32").await;
    cli.text(&["runs", "signal", &id, "approved", "7"]).await;
    within("it ends", run.wait()).await.unwrap();
    assert_eq!(
        run.output(desk::Refund::PAYOUTS).await.unwrap(),
        Some(vec![7, 100])
    );

    let children = cli.json(&["runs", "children", &id]).await;
    let child = children["rows"][1]["id"].as_str().unwrap();
    assert!(
        !shows(&app, &page, child)
            .await
            .contains(r#"action="signal""#)
    );
    shows(&app, &format!("/run?id={child}"), &format!("run?id={id}")).await;
    assert!(cli.text(&["runs", "show", child]).await.contains(&id));
}

#[tokio::test]
async fn a_limit_shows_its_use_and_a_fan_out_its_retries_and_recoverable_errors() {
    let bed = Bed::new().await;
    let (app, cli) = (Dashboard::new(bed.db.clone()).router(), Cli::on(&bed));
    tokio::spawn(desk::worker(&bed.db).run_until(pending::<()>()));
    let run = bed
        .db
        .start(desk::Newsletter { partners: 6 })
        .priority(2)
        .await
        .unwrap();
    let job = &run.graph().jobs[0].name;
    eventually("the odd items wait", async || {
        let items = run.retrying_items(job, 0..50).await.unwrap();
        items.iter().map(|item| item.position).eq([1, 3, 5])
    })
    .await;
    assert_eq!(run.retrying_items(job, 1..2).await.unwrap()[0].position, 3);
    let page = format!("/run?id={}", run.id());
    shows(&app, &page, "6 recoverable errors").await;
    shows(&app, &page, "Items that wait for a retry").await;
    let shown = cli
        .json(&["runs", "show", &run.id().to_string(), "--job", job])
        .await;
    assert_eq!(shown["retrying_items"][2]["item"], 5);

    bed.db
        .start(desk::Newsletter { partners: 2 })
        .await
        .unwrap();
    shows(&app, "/overview", "A limit holds back 2 jobs of Newsletter").await;
    shows(&app, "/limits", "6 of 6").await;
    eventually("the use is told", async || {
        let used = json!([{ "key": "0", "running": 0, "begun": 6, "waiting": 2 }]);
        cli.json(&["limits"]).await[0]["busiest"] == used
    })
    .await;
}

#[tokio::test]
async fn a_schedule_is_paused_and_run_from_either_side() {
    let bed = Bed::new().await;
    let (app, cli) = (Dashboard::new(bed.db.clone()).router(), Cli::on(&bed));
    desk::schedule(&bed.db).await.unwrap();
    let schedule = async || bed.db.schedules().get("float").await.unwrap();
    let tick = humantime::format_rfc3339_seconds(schedule().await.next_tick.unwrap()).to_string();
    shows(&app, "/schedules", &tick).await;
    assert!(cli.text(&["schedules", "list"]).await.contains(&tick));

    post(&app, "/pause-schedule", "name=float").await;
    assert!(schedule().await.paused);
    cli.text(&["schedules", "unpause", "float"]).await;
    assert!(!schedule().await.paused);
    cli.text(&["schedules", "pause", "float"]).await;
    assert!(schedule().await.paused);
    post(&app, "/unpause-schedule", "name=float").await;
    assert!(!schedule().await.paused);

    let run = post(&app, "/run-schedule", "name=float").await.1;
    assert_eq!(
        run,
        format!("run?id={}", schedule().await.last_run.unwrap())
    );
    assert!(get(&app, "/schedules").await.1.contains(&run));
    // Its last run has not ended.
    assert_eq!(cli.run(&["schedules", "run", "float"]).await.code, 1);
    assert_eq!(cli.run(&["schedules", "run", "other"]).await.code, 3);
}

#[tokio::test]
async fn the_chart_counts_the_jobs_that_finished_and_failed() {
    let (bed, _) = failed_run("north").await;
    let app = Dashboard::new(bed.db.clone()).router();
    // Three of the sixty charges fail, and three other jobs succeed.
    assert!(
        shows(&app, "/overview", ">60 finished<")
            .await
            .contains(">3 failed<")
    );
    let periods = Cli::on(&bed).json(&["throughput", "--hours", "1"]).await;
    let failed = periods
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["failed"].as_u64());
    assert_eq!(failed.sum::<Option<u64>>(), Some(3));
}
