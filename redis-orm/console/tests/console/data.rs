//! `tables` and `caches`.

use std::time::Duration;

use redis_orm::prelude::*;
use serde::Serialize;
use serde_json::json;
use testkit::Bed;

use crate::cli::Cli;
use crate::herds::{Herds, Sheep};
use crate::shop;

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
    // The two entries that say "no such row" are short-lived.
    let dropped = scoped(&["caches", "clear", "Price", "--yes"]).await["dropped"].as_u64();
    assert!(matches!(dropped, Some(8..=10)), "{dropped:?}");
}

#[tokio::test]
async fn scopes_nest_wherever_they_are_given_and_a_question_names_them() {
    let bed = Bed::new().await;
    let (top, nested) = (bed.db.scope("eu"), bed.db.scope("acme").scope("eu"));
    for db in [&top, &nested] {
        shop::stock(db).await.unwrap();
    }
    let (cli, place) = (
        Cli::on(&bed),
        format!(r#"prefix {:?}, scope "acme", scope "eu""#, bed.prefix),
    );
    let run = nested.start(shop::Welcome { customer: 1 }).await.unwrap();
    run.stop().await.unwrap();
    for line in [
        "--scope acme caches clear Price 1 --scope eu",
        "caches --scope acme clear --scope eu Price 2",
        "--scope acme --scope eu caches clear Price",
        &format!("--scope acme runs --scope eu rm {}", run.id()),
    ] {
        let ended = cli.answering("y\n", &Vec::from_iter(line.split(' '))).await;
        assert!(
            ended.code == 0 && ended.err.contains(&place),
            "{line}: {ended:?}"
        );
    }
    assert_eq!(nested.stored_cache("Price").clear().await.unwrap(), 0);
    assert!(top.stored_cache("Price").clear().await.unwrap() >= 9);
}

#[tokio::test]
async fn a_key_that_drops_nothing_is_not_found() {
    let bed = Bed::new().await;
    shop::stock(&bed.db).await.unwrap();
    let cli = Cli::on(&bed);
    for (key, code) in [("99", 3), ("2:7", 3), ("2", 0), ("2", 3)] {
        let ended = cli.run(&["--yes", "caches", "clear", "Price", key]).await;
        assert_eq!(ended.code, code, "{key}: {ended:?}");
    }
}

#[tokio::test]
async fn an_id_or_a_key_is_taken_as_users_type_it() {
    #[model]
    struct File {
        id: String,
    }
    let bed = Bed::new().await;
    let cli = Cli::on(&bed);
    let ids = [
        "a/b",
        "ab+/cd==",
        "user:7",
        "{7}",
        "50%",
        "http://x/a%20b",
        "c%20d",
    ];
    for id in ids {
        bed.db
            .table()
            .create(File { id: id.to_owned() })
            .await
            .unwrap();
    }
    for id in ids {
        let record = cli.json(&["tables", "show", "File", id]).await;
        assert_eq!(record["fields"]["id"], id);
        let listed = record["id"].as_str().unwrap();
        assert_eq!(cli.json(&["tables", "show", "File", listed]).await, record);
    }

    let cache = bed
        .db
        .value_cache::<String, u8>("Any", Duration::from_secs(3600));
    let objects = bed
        .db
        .value_cache::<Key, u8>("Any", Duration::from_secs(3600));
    #[derive(Serialize, PartialEq, Eq, Hash)]
    struct Key {
        name: &'static str,
        id: u8,
    }
    for typed in [
        r#""user:7""#,
        "user:7",
        r#""user%3A7""#,
        r#"{"name":"a \" b","id":7}"#,
        r#"{ "name": "a \" b", "id": 7 }"#,
    ] {
        let load = async { anyhow::Ok(1) };
        match typed.starts_with('{') {
            true => {
                objects
                    .get_with(
                        &Key {
                            name: "a \" b",
                            id: 7,
                        },
                        load,
                    )
                    .await
            }
            false => cache.get_with("user:7", load).await,
        }
        .unwrap();
        assert_eq!(
            cli.json(&["caches", "show", "Any", typed]).await["value"],
            1
        );
        cli.text(&["caches", "clear", "Any", typed, "--yes"]).await;
        assert_eq!(
            bed.db.stored_cache("Any").clear().await.unwrap(),
            0,
            "{typed}"
        );
    }
}

#[tokio::test]
async fn a_list_is_shown_with_its_length_and_reached_by_an_elements_key() {
    let bed = Bed::new().await;
    let (cli, herds) = (Cli::on(&bed), bed.db.cache::<Sheep>(Herds));
    for owner in [200, 201, 1000] {
        herds.list(owner).await.unwrap();
        let shown = cli
            .text(&["caches", "show", "Sheep", &owner.to_string()])
            .await;
        assert_eq!(shown.matches(r#""2027": 60"#).count(), 200);
        assert_eq!(shown.contains(&format!("200 of {owner}")), owner > 200);
    }
    let show = async |key| cli.json(&["caches", "show", "Sheep", key]).await;
    assert_eq!(show("1000").await["elements"], 1000);
    assert_eq!(show("1000:7").await["value"]["id"], 7);
    assert_eq!(show("1000:1000").await["state"], "absent");
    for (owner, key) in [("1000", "1000:7"), ("200", "200:200")] {
        cli.text(&["caches", "clear", "Sheep", key, "--yes"]).await;
        assert_eq!(cli.run(&["caches", "show", "Sheep", owner]).await.code, 3);
    }
    assert_eq!(show("201").await["state"], "list");
}

#[tokio::test]
async fn a_tag_is_dropped_by_its_value_as_typed() {
    let bed = Bed::new().await;
    let (cli, minute) = (Cli::on(&bed), std::time::Duration::from_secs(60));
    let cache = bed.db.value_cache::<u8, u8>("Any", minute);
    let cache = cache.tag("org", "a:b/c");
    let read = async |now| {
        *cache
            .get_with(1, async { Ok::<_, &str>(now) })
            .await
            .unwrap()
    };
    read(1).await;
    for refused in [&["a:b/c"][..], &["other", "--yes"]] {
        let ended = cli
            .run(&[&["caches", "drop-tag", "org"], refused].concat())
            .await;
        assert_ne!(ended.code, 0);
    }
    assert_eq!(read(2).await, 1);
    cli.text(&["caches", "drop-tag", "org", "a:b/c", "--yes"])
        .await;
    assert_eq!(read(3).await, 3);
}
