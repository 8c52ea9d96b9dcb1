use std::process::Stdio;

use serde_json::{Value, json};
use testkit::{Bed, Port, Server, within};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;

use crate::{HOSTILE, failed_run, shop, store_hostile_text};

struct Cli {
    url: String,
    prefix: String,
}

#[derive(Debug)]
struct Ended {
    code: i32,
    out: String,
    err: String,
}

impl Cli {
    fn on(bed: &Bed) -> Self {
        Self {
            url: bed.servers()[0].url(),
            prefix: bed.prefix.clone(),
        }
    }

    fn at(url: String) -> Self {
        Self {
            url,
            prefix: "orm".to_owned(),
        }
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_redis-orm"));
        command
            .env("REDIS_URL", &self.url)
            .env_remove("REDIS_ORM_DASHBOARD_TOKEN")
            .args(args)
            .args(["--prefix", &self.prefix]);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        command
    }

    async fn answering(&self, answer: &str, args: &[&str]) -> Ended {
        let mut child = self.command(args).spawn().unwrap();
        let _ = child
            .stdin
            .take()
            .unwrap()
            .write_all(answer.as_bytes())
            .await;
        let output = within("the command ends", child.wait_with_output())
            .await
            .unwrap();
        let [out, err] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Ended {
            code: output.status.code().unwrap(),
            out,
            err,
        }
    }

    async fn run(&self, args: &[&str]) -> Ended {
        self.answering("", args).await
    }

    async fn text(&self, args: &[&str]) -> String {
        let ended = self.run(args).await;
        assert_eq!(ended.code, 0, "{args:?}: {ended:?}");
        ended.out
    }

    async fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(
            self.text(&[args, &["--json"]].concat())
                .await
                .lines()
                .last()
                .unwrap(),
        )
        .unwrap()
    }
}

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
async fn tables_and_caches_are_shown_by_name_and_scope() {
    let bed = Bed::new().await;
    shop::stock(&bed.db.scope("acme").scope("eu"))
        .await
        .unwrap();
    let cli = Cli::on(&bed);
    let scoped = async |args: &[&str]| {
        cli.json(&[args, &["--scope", "acme", "--scope", "eu"]].concat())
            .await
    };
    assert_eq!(cli.json(&["tables", "list"]).await, json!([]));
    let tables = scoped(&["tables", "list"]).await;
    assert_eq!(
        (&tables[0]["records"], &tables[0]["indexes"][0]),
        (
            &json!(60),
            &json!({"name": "email", "unique": true, "ready": true})
        )
    );
    let page = scoped(&["tables", "show", "Customer"]).await;
    assert_eq!(
        scoped(&[
            "tables",
            "show",
            "Customer",
            "--after",
            page["next"].as_str().unwrap()
        ])
        .await["rows"][0]["id"],
        "21"
    );
    assert_eq!(
        scoped(&["tables", "show", "Customer", "7"]).await["fields"]["plan"],
        "team"
    );
    assert_eq!(
        scoped(&["tables", "sweep"]).await,
        json!({"Customer": 0, "Session": 0})
    );

    assert_eq!(scoped(&["caches", "list"]).await, json!(["Price"]));
    assert_eq!(
        scoped(&["caches", "show", "Price", "2"]).await["value"]["cents"],
        1400
    );
    assert_eq!(
        cli.run(&[
            "caches", "clear", "Price", "--scope", "acme", "--scope", "eu"
        ])
        .await
        .code,
        1
    );
    assert_eq!(
        scoped(&["caches", "clear", "Price", "2", "--yes"]).await["dropped"],
        1
    );
    assert_eq!(
        scoped(&["caches", "clear", "Price", "--yes"]).await["dropped"],
        10
    );
}

#[tokio::test]
async fn stored_text_cannot_command_the_terminal() {
    let (bed, run) = failed_run(HOSTILE).await;
    store_hostile_text(&bed.db).await;
    let (cli, id) = (Cli::on(&bed), &*run.id().to_string());
    let key = bed
        .db
        .stored_cache(HOSTILE)
        .page(None)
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
async fn an_unreachable_server_is_named_without_its_password() {
    let port = Port::reserve();
    let cli = Cli::at(format!("redis://:hunter2@127.0.0.1:{}", port.number));
    let ended = cli.run(&["workers", "--json"]).await;
    assert_eq!(
        (
            ended.code,
            &serde_json::from_str::<Value>(&ended.err).unwrap()["kind"]
        ),
        (4, &json!("unreachable"))
    );
    assert!(!(ended.err + &cli.text(&["--help"]).await).contains("hunter2"));
    assert!(cli.text(&["completions", "bash"]).await.contains("resume"));
}

#[tokio::test]
async fn the_doctor_tells_a_fault_from_a_warning() {
    let server = Server::start();
    let cli = Cli::at(server.url());
    assert!(
        cli.text(&["doctor"])
            .await
            .contains("warning  a restart loses")
    );
    server.run::<()>(&[
        "CONFIG",
        "SET",
        "maxmemory",
        "100mb",
        "maxmemory-policy",
        "allkeys-lru",
    ]);
    let ended = cli.run(&["doctor"]).await;
    assert!(
        ended.code == 5 && ended.err.contains("allkeys-lru"),
        "{ended:?}"
    );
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
async fn a_server_that_evicts_takes_a_run_only_when_that_is_allowed() {
    let server = Server::with_args(&["--maxmemory", "100mb", "--maxmemory-policy", "allkeys-lru"]);
    let db = server.builder().allow_eviction().connect().await.unwrap();
    let id = db
        .start(shop::Welcome { customer: 1 })
        .await
        .unwrap()
        .id()
        .to_string();
    let cli = Cli::at(server.url());
    cli.text(&["runs", "stop", &id]).await;
    assert!(
        cli.run(&["runs", "resume", &id])
            .await
            .err
            .contains("--allow-eviction")
    );
    assert_eq!(
        cli.json(&["runs", "resume", &id, "--allow-eviction"]).await["status"],
        "running"
    );
}
