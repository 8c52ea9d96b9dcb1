//! `runs`, and what all commands share.

use std::io;

use serde_json::{Value, json};
use testkit::{Bed, within};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use crate::cli::Cli;
use crate::{HOSTILE, failed_run, shop, store_hostile_text};

#[tokio::test]
async fn a_failed_run_is_found_explained_and_resumed() {
    let (bed, run) = failed_run("north").await;
    let (cli, id) = (Cli::on(&bed), &*run.id().to_string());
    for link in ["Region(north)", "Region:north", " Region(north) "] {
        let found = cli
            .json(&[
                "runs",
                "list",
                "--workflow",
                "Billing",
                "--status",
                "Failed",
                "--link",
                link,
            ])
            .await;
        assert_eq!(found["rows"][0]["id"], id);
    }
    assert_eq!(
        cli.json(&["runs", "list", "--link", "Region(south)"]).await["rows"],
        json!([])
    );
    assert!(
        cli.text(&["runs", "show", id])
            .await
            .contains("60/60, 3 failed")
    );
    assert!(
        cli.text(&["runs", "show", id, "--job", "charges"])
            .await
            .contains("503 for customer 30")
    );
    assert_eq!(
        cli.json(&["runs", "show", id, "--job", "addresses"]).await["occurrences"][1]["item"],
        "29"
    );
    let later = cli
        .json(&["runs", "show", id, "--job", "charges", "--offset", "2"])
        .await;
    assert_eq!(later["failed_items"][0]["item"], 53);
    assert_eq!(cli.run(&["runs", "watch", id]).await.code, 5);

    cli.text(&["runs", "resume", id]).await;
    assert_eq!(cli.json(&["runs", "watch", id]).await["status"], "finished");
    assert!(
        cli.text(&["runs", "show", id, "--job", "summary"])
            .await
            .contains("north: billed 121500 cents")
    );
    assert_eq!(cli.run(&["runs", "resume", id]).await.code, 1);
}

#[tokio::test]
async fn a_run_is_started_stopped_and_removed() {
    let (bed, _) = failed_run("north").await;
    let cli = Cli::on(&bed);
    let id = cli
        .text(&[
            "runs",
            "start",
            "Welcome",
            "--input",
            "{\n\"customer\": 7 }",
        ])
        .await;
    let id = id.trim();
    let shown = cli.json(&["runs", "show", id]).await;
    assert_eq!(
        (&shown["inputs"], &shown["link"]["id"]),
        (&json!({"customer": 7}), &json!("7"))
    );
    assert_eq!(cli.json(&["workers"]).await["workers"][0]["concurrency"], 8);
    assert_eq!(
        cli.text(&["runs", "graph", id]).await,
        cli.text(&["runs", "graph", "Welcome"]).await
    );
    assert!(cli.text(&["runs", "graph", id]).await.contains("j0 --> j1"));
    let first = cli.json(&["runs", "list", "--limit", "1"]).await;
    assert_eq!(
        cli.json(&["runs", "list", "--after", first["next"].as_str().unwrap()])
            .await["rows"][0]["workflow"],
        "Billing"
    );
    assert_eq!(cli.json(&["runs", "stop", id]).await["status"], "stopped");

    for (answer, code) in [("", 1), ("n\n", 1), ("Y\n", 0), ("y\n", 3)] {
        assert_eq!(
            cli.answering(answer, &["runs", "rm", id]).await.code,
            code,
            "{answer:?}"
        );
    }
}

#[tokio::test]
async fn stored_text_cannot_command_the_terminal() {
    let (bed, run) = failed_run(HOSTILE).await;
    store_hostile_text(&bed.db).await;
    let (cli, id) = (Cli::on(&bed), &*run.id().to_string());
    let key = bed
        .db
        .stored_cache(HOSTILE)
        .page(None::<&str>)
        .await
        .unwrap()
        .rows
        .remove(0)
        .key;
    let commands: [&[&str]; 8] = [
        &["runs", "list"],
        &["runs", "show", id],
        &["runs", "show", id, "--job", "alert"],
        &["tables", "show", "Customer"],
        &["tables", "show", "Customer", "1"],
        &["tables", "show", HOSTILE],
        &["caches", "list"],
        &["caches", "show", HOSTILE, &key],
    ];
    for args in commands
        .into_iter()
        .flat_map(|args| [args.to_vec(), [args, &["--json"]].concat()])
    {
        let ended = cli.run(&args).await;
        let printed = ended.out + &ended.err;
        assert!(
            printed.contains("[2J") && !printed.contains(['\u{1b}', '\u{9b}', '\u{202e}']),
            "{args:?}: {printed:?}"
        );
    }
    assert_eq!(
        cli.json(&["tables", "show", "Customer", "1"]).await["fields"]["note"],
        HOSTILE
    );
}

#[tokio::test]
async fn each_mistake_has_its_message_and_exit_code() {
    let (bed, run) = failed_run("north").await;
    let (cli, id) = (Cli::on(&bed), &*run.id().to_string());
    let mistakes: [(&[&str], i32, &str); 13] = [
        (
            &["caches", "clear", "Prices", "--yes"],
            3,
            "cache \"Prices\" was not found",
        ),
        (
            &["runs", "start", "Welcome", "--input", "{customer: 7}"],
            2,
            "line 1 column 2",
        ),
        (
            &["runs", "start", "Welcome"],
            2,
            "`customer`, is invalid: it is missing",
        ),
        (
            &["runs", "start", "Farewell"],
            3,
            "\"Farewell\" was not found",
        ),
        (
            &["runs", "list", "--workflow", "Farewell"],
            3,
            "\"Farewell\" was not found",
        ),
        (&["runs", "list", "--status", "done"], 2, "finished"),
        (&["runs", "list", "--link", "north"], 2, "User(10)"),
        (&["runs", "show", "7"], 2, "run id"),
        (
            &["runs", "show", id, "--job", "x"],
            3,
            "job \"x\" was not found",
        ),
        (
            &["tables", "show", "Customer", "999"],
            3,
            "Customer \"999\" was not found",
        ),
        (
            &["caches", "show", "Prices", "1"],
            3,
            "cache \"Prices\" was not found",
        ),
        (&["dashboard", "--listen", "0.0.0.0:0"], 2, "needs a token"),
        (&["dashboard", "--token", "short"], 2, "at least 16"),
    ];
    for (args, code, message) in mistakes {
        let ended = cli.run(args).await;
        assert!(
            ended.code == code && ended.err.contains(message) && ended.out.is_empty(),
            "{args:?}: {ended:?}"
        );
    }
}

#[tokio::test]
async fn the_dashboard_is_served_on_loopback() {
    let bed = Bed::new().await;
    let mut child = Cli::on(&bed)
        .command(&[
            "dashboard",
            "--listen",
            "127.0.0.1:0",
            "--token",
            "sixteen letters!",
        ])
        .spawn()
        .unwrap();
    let line = BufReader::new(child.stdout.take().unwrap())
        .lines()
        .next_line()
        .await
        .unwrap()
        .unwrap();
    let mut socket = tokio::net::TcpStream::connect(line.split('/').nth(2).unwrap())
        .await
        .unwrap();
    socket
        .write_all(b"GET /overview HTTP/1.0\r\nHost: localhost\r\n\r\n")
        .await
        .unwrap();
    let mut response = String::new();
    socket.read_to_string(&mut response).await.unwrap();
    assert!(response.starts_with("HTTP/1.0 401"), "{response}");
}

#[tokio::test]
async fn a_fan_outs_items_are_paged_and_each_hint_can_be_followed_twice() {
    let (bed, run) = failed_run("north").await;
    let (cli, id) = (Cli::on(&bed), &*run.id().to_string());
    let job = ["runs", "show", id, "--job", "charges"];
    let first = cli.json(&job).await;
    assert_eq!(first["items"].as_array().unwrap().len(), 50);
    assert_eq!(
        (&first["items"][0]["output"], first.get("output")),
        (&json!(1150), None)
    );
    assert!(cli.text(&job).await.contains("add --offset 50"));
    let last = cli
        .text(&[&job[..], &["--offset", "1", "--offset", "59"]].concat())
        .await;
    assert!(
        last.contains("succeeded  900") && !last.contains("--offset"),
        "{last}"
    );

    let mut line = "tables show Customer".to_owned();
    for first in ["1 ", "21 ", "41 "] {
        let page = cli.text(&Vec::from_iter(line.split_whitespace())).await;
        assert!(page.lines().nth(1).unwrap().starts_with(first), "{page}");
        line += page.split_once(": add").map_or("", |(_, hint)| hint);
    }
    cli.text(&["runs", "list", "--after", id, "--after", id])
        .await;
    cli.text(&[
        "caches", "show", "Price", "--after", "1-0", "--after", "1-0",
    ])
    .await;
}

#[tokio::test]
async fn a_closed_pipe_ends_a_watch_and_changes_no_exit_code() {
    let bed = Bed::new().await;
    // With no worker, the run neither changes nor ends.
    let run = bed.db.start(shop::Welcome { customer: 1 }).await.unwrap();
    let cli = Cli::on(&bed);
    let mut watch = cli
        .command(&["runs", "watch", &run.id().to_string(), "--json"])
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(watch.stdout.take().unwrap()).lines();
    within("a line comes", lines.next_line())
        .await
        .unwrap()
        .unwrap();
    drop(lines);
    assert!(
        within("the watch ends", watch.wait())
            .await
            .unwrap()
            .success()
    );

    for (args, code) in [
        (["tables", "show", "None"], 3),
        (["caches", "clear", "Price"], 1),
    ] {
        let (_, closed) = io::pipe().unwrap();
        let ended = within(
            "the command ends",
            cli.command(&args).stderr(closed).status(),
        );
        assert_eq!(ended.await.unwrap().code(), Some(code));
    }
}

#[tokio::test]
async fn a_mistake_in_the_arguments_is_json_if_that_is_asked_for() {
    let bed = Bed::new().await;
    let cli = Cli::on(&bed);
    let mistakes: [(&[&str], &str); 4] = [
        (&["runs", "show", "7", "--json"], "run id"),
        (&["--json", "runs", "show"], "<ID>"),
        (&["--json", "runs"], "subcommand"),
        (&["workers", "--all", "--json"], "--all"),
    ];
    for (args, message) in mistakes {
        let ended = cli.run(args).await;
        let failure: Value = serde_json::from_str(&ended.err).unwrap();
        assert_eq!((ended.code, &failure["kind"]), (2, &json!("bad_input")));
        assert!(
            failure["error"].as_str().unwrap().contains(message),
            "{failure}"
        );
    }
    assert!(cli.text(&["--json", "--help"]).await.contains("Usage:"));
}
