//! Reaching a server, and `doctor`.

use std::collections::HashMap;
use std::fs;

use redis_orm::{Db, redis};
use serde_json::{Value, json};
use testkit::{Port, Server, eventually, within};

use crate::cli::Cli;
use crate::shop;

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
async fn a_server_that_evicts_does_not_resume_a_run() {
    let server = Server::with_args(&["--maxmemory", "100mb"]);
    let db = server.connect().await;
    let id = db
        .start(shop::Welcome { customer: 1 })
        .await
        .unwrap()
        .id()
        .to_string();
    let cli = Cli::at(server.url());
    cli.text(&["runs", "stop", &id]).await;
    server.run::<()>(&["CONFIG", "SET", "maxmemory-policy", "allkeys-lru"]);
    let ended = cli.run(&["runs", "resume", &id]).await;
    assert!(ended.err.contains("set it to `noeviction`"), "{ended:?}");
}

#[tokio::test]
async fn a_server_that_is_too_old_is_a_fault_to_the_doctor() {
    let server = Server::with_args(&["--rename-command", "HELLO", ""]);
    let ended = Cli::at(server.url()).run(&["doctor", "--json"]).await;
    assert!(
        ended.code == 5 && ended.err.contains("7.0 or later"),
        "{ended:?}"
    );
    let finding = &serde_json::from_str::<Value>(&ended.out).unwrap()[0];
    assert_eq!([&finding["check"], &finding["level"]], ["version", "fault"]);
}

#[tokio::test]
async fn a_client_certificate_is_shown_to_a_server_that_wants_one() {
    let (dir, port) = (tempfile::tempdir().unwrap(), Port::reserve());
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let [cert, key] = ["cert", "key"].map(|name| dir.path().join(name).display().to_string());
    fs::write(&cert, made.cert.pem()).unwrap();
    fs::write(&key, made.signing_key.serialize_pem()).unwrap();
    let config = format!(
        "save \"\"\ntls-port {}\ntls-ca-cert-file {cert:?}\ntls-cert-file {cert:?}\ntls-key-file {key:?}\n",
        port.number
    );
    let _server = Server::with_config(&config, &[]);
    let cli = Cli::at(format!("rediss://127.0.0.1:{}", port.number));
    // The server closes the connection, and its reason may or may not be read first.
    assert!(matches!(
        cli.run(&["workers", "--ca", &cert]).await.code,
        2 | 4
    ));
    assert_eq!(
        cli.run(&["workers", "--ca", &cert, "--cert", &cert])
            .await
            .code,
        2
    );
    cli.text(&["--cert", &cert, "workers", "--ca", &cert, "--key", &key])
        .await;
}

fn sentinel_of(server: &Server) -> Server {
    let config = format!("sentinel monitor main 127.0.0.1 {} 2\n", server.port());
    Server::with_config(&config, &["--sentinel"])
}

#[tokio::test]
async fn the_data_servers_may_have_a_login_that_the_sentinels_lack() {
    let server = Server::start();
    let sentinel = sentinel_of(&server);
    server.run::<()>(&["ACL", "SETUSER", "ann", "on", ">hunter2", "~*", "+@all"]);
    server.run::<()>(&["ACL", "SETUSER", "default", "off"]);
    let cli = Cli::at(sentinel.url());
    let args = ["workers", "--sentinel", "main", "--user", "ann"];
    for (given, advice) in [
        (1, "--sentinel"),
        (3, "refused the login"),
        (5, "REDIS_PASSWORD"),
    ] {
        let ended = cli.run(&args[..given]).await;
        assert!(ended.code == 2 && ended.err.contains(advice), "{ended:?}");
    }
    let ended = cli.command(&args).env("REDIS_PASSWORD", "hunter2").output();
    let ended = within("the command ends", ended).await.unwrap();
    assert!(ended.status.success(), "{ended:?}");
}

#[tokio::test]
async fn the_documented_acl_rule_for_sentinels_is_enough() {
    let manual = include_str!("../../../../docs/operations.md");
    let rule = manual
        .lines()
        .find(|line| line.starts_with("ACL SETUSER watcher"));
    let server = Server::start();
    let sentinel = sentinel_of(&server);
    sentinel.run::<()>(&Vec::from_iter(rule.unwrap().split(' ')));
    let url = sentinel.url().replace("//", "//watcher:PASSWORD@");
    let builder = Db::builder(url).sentinel("main").login("default", "any");
    let _db = builder.connect().await.unwrap();
    eventually("the Sentinel is checked", async || {
        sentinel
            .run::<String>(&["CLIENT", "LIST"])
            .contains("cmd=ping user=watcher")
    })
    .await;
    let refused: Vec<HashMap<String, redis::Value>> = sentinel.run(&["ACL", "LOG"]);
    // The client crate offers its name, and does without.
    let optional = redis::Value::BulkString("client|setinfo".into());
    assert!(
        refused.iter().all(|entry| entry["object"] == optional),
        "{refused:?}"
    );
}

#[tokio::test]
async fn the_doctor_says_what_is_missing_and_takes_nothing_unknown_for_safe() {
    let server = Server::start();
    let cli = Cli::at(server.url());
    let refuse = |command| server.run::<()>(&["ACL", "SETUSER", "default", command]);
    refuse("-info");
    refuse("-client|tracking");
    let ended = cli.run(&["doctor"]).await;
    assert!(
        ended.code == 5 && ended.err.contains("does not say what it evicts"),
        "{ended:?}"
    );
    let report = cli
        .text(&["doctor", "--eviction-policy", "noeviction"])
        .await;
    assert!(
        report.contains("so `near` is off") && !report.contains("restart"),
        "{report}"
    );

    refuse("-@scripting");
    let ended = cli.run(&["doctor"]).await;
    assert!(
        ended.code == 5 && ended.err.contains("cannot run them"),
        "{ended:?}"
    );
}

#[tokio::test]
async fn an_unknown_certificate_is_bad_input_unless_the_url_says_insecure() {
    let tls = testkit::TlsServer::start(&testkit::certificates("elsewhere"), false);
    tls.server
        .run::<()>(&["CONFIG", "SET", "tls-auth-clients", "no"]);
    let ended = Cli::at(tls.url("localhost")).run(&["tables", "list"]).await;
    assert!(
        ended.code == 2 && ended.err.contains("certificate"),
        "{ended:?}"
    );
    Cli::at(tls.url("localhost") + "#insecure")
        .text(&["tables", "list"])
        .await;
}
