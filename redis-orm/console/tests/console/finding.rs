//! Finding records and entries, and reading them whole.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use redis_orm::prelude::*;
use redis_orm::{Error, StoredTable};
use redis_orm_console::Dashboard;
use serde_json::json;
use testkit::{Bed, Proxy, Server};

use crate::cli::Cli;
use crate::herds::{Herds, Sheep};
use crate::http::{get, link, post, send, shows};
use crate::shop;

async fn ids(table: &StoredTable, index: &str, values: &[&str]) -> Result<Vec<String>, Error> {
    let page = table.find(index, values, None::<&str>, 10).await?;
    Ok(page.rows.into_iter().map(|record| record.id).collect())
}

#[tokio::test]
async fn every_kind_of_index_is_searched_by_text() {
    #[model(unique = ["email", ("team", "seat")])]
    struct Member {
        id: u32,
        #[field(ignore_case)]
        email: String,
        team: String,
        seat: i64,
        score: f32,
        active: bool,
        joined: SystemTime,
        roles: Vec<String>,
        quotas: BTreeMap<String, u32>,
        #[field(words)]
        bio: String,
        boss: Option<Ref<shop::Customer>>,
    }
    let bed = Bed::new().await;
    let member = |id: u32| Member {
        id,
        email: format!("Ann{id}@example.com"),
        team: "a".repeat(1 + id as usize / 2),
        seat: -i64::from(id),
        score: id as f32 + 0.99,
        active: id == 1,
        joined: UNIX_EPOCH + Duration::from_secs(id.into()),
        roles: vec!["user".to_owned(), format!("role{id}")],
        quotas: [("disk".to_owned(), id)].into(),
        bio: format!("Café number{id}"),
        boss: Some(id.to_string().parse().unwrap()),
    };
    bed.db
        .table()
        .create_many((0..3).map(member))
        .await
        .unwrap();
    let table = bed.db.stored_table("Member").await.unwrap();
    for (index, value, expected) in [
        ("email", "ANN1@example.com", "1"),
        ("email", "ann", ""),
        ("team", "a", "0 1"),
        ("seat", "-2", "2"),
        ("team, seat", "a|-1", "1"),
        ("score", "1.99", "1"),
        ("active", "false", "0 2"),
        ("joined", "1970-01-01T00:00:02Z", "2"),
        ("roles", "role1", "1"),
        ("quotas", "disk=2", "2"),
        ("quotas", "disk", "0 1 2"),
        ("bio", "CAFE", "0 1 2"),
        ("boss", "1", "1"),
    ] {
        let found = ids(&table, index, &Vec::from_iter(value.split('|'))).await;
        assert_eq!(found.unwrap().join(" "), expected, "{index} = {value}");
    }
    for (index, value) in [("seat", "x"), ("team, seat", "a"), ("bio", "two words")] {
        assert!(matches!(
            ids(&table, index, &[value]).await,
            Err(Error::Parse { .. })
        ));
    }
    assert!(matches!(
        ids(&table, "other", &["x"]).await,
        Err(Error::NotFound { .. })
    ));
    let app = Dashboard::new(bed.db.clone()).router();
    shows(&app, "/record?name=Member&id=aa,+-2", "Ann2@").await;
}

#[tokio::test]
async fn a_record_is_found_by_a_unique_field_and_a_filter_holds_across_pages() {
    let bed = Bed::new().await;
    let customer = |id| shop::Customer {
        id,
        email: format!("c{id}@example.com"),
        plan: ["free", "team"][id as usize % 2].to_owned(),
        note: String::new(),
    };
    bed.db
        .table()
        .create_many((0..120).map(customer))
        .await
        .unwrap();
    let (app, cli) = (Dashboard::new(bed.db.clone()).router(), Cli::on(&bed));
    shows(
        &app,
        "/record?name=Customer&id=+c7@example.com+",
        "/ 7</h1>",
    )
    .await;
    assert_eq!(get(&app, "/record?name=Customer&id=team").await.0, 404);
    assert_eq!(
        cli.json(&["tables", "show", "Customer", "c7@example.com"])
            .await["id"],
        "7"
    );

    let first = get(&app, "/table?name=Customer&index=plan&value=team")
        .await
        .1;
    let second = get(&app, &link(&first, "next").unwrap()).await.1;
    let rows = |page: &str| {
        (
            page.matches("<td>team").count(),
            page.matches("<td>free").count(),
        )
    };
    assert_eq!([rows(&first), rows(&second)], [(50, 0), (10, 0)]);
    let (status, page) = get(&app, "/table?name=Customer&index=note&value=x").await;
    assert!(status == 404 && page.contains(r#"name="value" value="x""#));
    let page = cli
        .json(&["tables", "show", "Customer", "--where", "plan=team"])
        .await;
    assert_eq!(page["rows"][1]["id"], "3");
}

#[tokio::test]
async fn a_value_with_a_backslash_is_found_as_a_record_shows_it() {
    let bed = Bed::new().await;
    let customer = |(id, email): (u32, &str)| shop::Customer {
        id,
        email: email.to_owned(),
        plan: String::new(),
        note: String::new(),
    };
    let customers = [(1, r"CORP\ann"), (2, r"CORP\\ann")].map(customer);
    bed.db.table().create_many(customers).await.unwrap();
    let cli = Cli::on(&bed);
    for (typed, id) in [
        (r"CORP\\ann", "1"),
        (r"CORP\\\\ann", "2"),
        (r"CORP\ann", "1"),
    ] {
        let record = cli.json(&["tables", "show", "Customer", typed]).await;
        assert_eq!(record["id"], id, "{typed}");
    }
}

#[tokio::test]
async fn every_element_of_a_long_list_can_be_read() {
    let bed = Bed::new().await;
    bed.db.cache::<Sheep>(Herds).list(1000).await.unwrap();
    let app = Dashboard::new(bed.db.clone()).router();
    let start = "elements?name=Sheep&amp;key=1000";
    assert!(
        shows(&app, "/entry?name=Sheep&key=1000", start)
            .await
            .contains("200 of 1,000")
    );
    let (mut next, mut seen) = (
        Some("/elements?name=Sheep&key=1000".to_owned()),
        BTreeSet::new(),
    );
    while let Some(uri) = next {
        let page = get(&app, &uri).await.1;
        let keys = page.split("key=1000%3A").skip(1);
        seen.extend(keys.map(|rest| rest.split('"').next().unwrap().parse::<u32>().unwrap()));
        next = link(&page, "next");
    }
    assert!(seen.into_iter().eq(0..1000));
    let page = Cli::on(&bed)
        .json(&["caches", "elements", "Sheep", "1000"])
        .await;
    assert!(page["rows"][0]["value"]["owner"] == 1000 && page["next"].is_string());
}

#[tokio::test]
async fn a_wide_integer_reads_as_a_number_and_a_far_time_has_its_date() {
    let (bed, lifetime) = (Bed::new().await, Duration::from_secs(45 * 24 * 3600));
    let cache = bed
        .db
        .value_cache::<u8, (u128, u128, i128)>("Wide", lifetime);
    cache
        .get_with(1, async { anyhow::Ok((7, 1 << 100, -1)) })
        .await
        .unwrap();
    let (cli, args) = (Cli::on(&bed), ["caches", "show", "Wide", "1"]);
    let either = format!("{}, or -1 if it is signed", u128::MAX);
    assert_eq!(
        cli.json(&args).await["value"],
        json!([7, (1_u128 << 100).to_string(), either])
    );
    let text = cli.text(&args).await;
    assert!(text.contains("Z)") && !text.contains("month"), "{text}");
}

#[tokio::test]
async fn a_tag_is_dropped_from_the_dashboard() {
    let bed = Bed::new().await;
    let cache = bed
        .db
        .value_cache::<u8, u8>("Any", Duration::from_secs(60))
        .tag("org", "a/b");
    let read = async |now| *cache.get_with(1, async { anyhow::Ok(now) }).await.unwrap();
    let app = Dashboard::new(bed.db.clone()).router();
    read(1).await;
    assert_eq!(
        post(&app, "/drop-tag", "tag=org&value=a").await.1,
        "caches?unused=org+a"
    );
    assert_eq!(read(2).await, 1);
    let notice = post(&app, "/drop-tag", "tag=org&value=a/b").await.1;
    shows(&app, &format!("/{notice}"), "Dropped every entry").await;
    assert_eq!(read(3).await, 3);
}

#[tokio::test]
async fn a_sparse_cache_is_one_page_that_answers_while_the_scan_is_held_up() {
    let server = Server::start();
    let fill = "for n = 1, 100000 do redis.call('SET', n, '') end";
    server.run::<()>(&["EVAL", fill, "0"]);
    let cache = server
        .connect()
        .await
        .value_cache::<u8, u8>("Few", Duration::from_secs(600));
    for key in 0..5 {
        cache
            .get_with(key, async { anyhow::Ok(key) })
            .await
            .unwrap();
    }
    let proxy = Proxy::to(&server);
    let app = Dashboard::new(proxy.connect().await).router();
    proxy.stall();
    for uri in ["/cache?name=Few", "/scopes"] {
        let (status, page) = send(&app, uri, None, &[]).await;
        assert!(status == 200 && page.contains("data-unanswered") && page.contains("data-live"));
    }
    proxy.heal();
    let page = get(&app, "/cache?name=Few").await.1;
    assert_eq!(
        (page.matches("entry?name").count(), link(&page, "next")),
        (5, None)
    );

    post(&app, "/drop", "name=Few&key=1").await;
    assert_eq!(
        get(&app, "/cache?name=Few")
            .await
            .1
            .matches("entry?name")
            .count(),
        4
    );
}
