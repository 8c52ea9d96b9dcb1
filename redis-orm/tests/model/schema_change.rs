//! Two versions of a program on one table.

use std::pin::pin;

use redis_orm::Error;
use redis_orm::prelude::*;
use testkit::{Bed, Proxy, Server};

use crate::fixtures::*;

#[model(name = "person", exclude = ["city", "code"])]
#[derive(Debug, Clone)]
struct Old {
    id: u32,
    age: u8,
    city: String,
    code: u32,
    retired: String,
}

#[model(name = "person", exclude = ["code"])]
#[derive(Debug, Clone)]
struct New {
    id: u32,
    age: u64,
    #[field(rename = "city")]
    town: String,
    code: u32,
    #[field(default)]
    level: u8,
}

#[model(name = "person", unique = "code", index = ["age"])]
#[derive(Debug, Clone)]
struct Strict {
    id: u32,
    age: u8,
    code: u32,
}

fn old(id: u32) -> Old {
    Old {
        id,
        age: 1,
        city: "Lyon".into(),
        code: id,
        retired: "kept".into(),
    }
}

async fn table_of(count: u32) -> (Bed, Table<Old>) {
    let bed = Bed::new().await;
    let table = bed.connect().await.table();
    fill(&table, (0..count).map(old)).await;
    (bed, table)
}

#[tokio::test]
async fn neither_version_erases_the_others_fields() {
    let (bed, olds) = table_of(1).await;
    let news = bed.db.table::<New>();
    let changed = news.modify(0, |person| person.level += 3).await.unwrap();
    news.upsert(changed.into_inner()).await.unwrap();
    assert_eq!(
        olds.update(0).add(Old::AGE, 1).await.unwrap().retired,
        "kept"
    );
    assert_eq!(olds.find(Old::RETIRED.eq("kept")).count().await.unwrap(), 1);
    // A widened integer keeps its index.
    assert_eq!(
        news.find(New::AGE.eq(2))
            .first()
            .await
            .unwrap()
            .unwrap()
            .level,
        3
    );
}

#[tokio::test]
async fn an_index_is_built_while_the_old_version_keeps_writing() {
    let (bed, olds) = table_of(500).await;
    let news = bed.db.table::<New>();
    let in_town = async |town| news.find(New::TOWN.eq(town)).count().await;
    refused!(in_town("Lyon").await, Error::IndexNotReady { field, .. } if field == "city");
    let write = async |range: std::ops::Range<u32>| {
        for id in range {
            olds.create(old(1000 + id)).await.unwrap();
            olds.update(id).set(Old::CITY, "Oslo").await.unwrap();
            olds.delete(499 - id).await.unwrap();
        }
    };
    let (built, ()) = tokio::join!(news.migrate(), write(0..50));
    assert_eq!(built.unwrap(), ["city", "level"]);
    write(50..60).await;
    assert_clean(&news).await;
    assert_eq!(
        (
            in_town("Lyon").await.unwrap(),
            in_town("Oslo").await.unwrap()
        ),
        (440, 60)
    );
    assert_eq!(news.find(New::LEVEL.eq(0)).count().await.unwrap(), 500);
    assert_eq!(news.migrate().await.unwrap(), [""; 0]);
    assert_clean(&news).await;
    assert_clean(&olds).await;

    olds.delete_all().await.unwrap();
    olds.create(old(1)).await.unwrap();
    assert_eq!(in_town("Lyon").await.unwrap(), 1);
}

#[tokio::test]
async fn an_interrupted_build_goes_on_where_it_stopped() {
    let (bed, olds) = table_of(700).await;
    let news = bed.db.table::<New>();
    by_hand::<()>(&bed.db, &["HSET", &olds.key(99), "age", "old"]).await;
    refused!(news.migrate().await, Error::Decode { id, .. } if id == "99");
    by_hand::<()>(&bed.db, &["HSET", &olds.key(99), "age", "1"]).await;
    let mut reports = Vec::new();
    news.migrate_with(|progress| reports.push((progress.done, progress.total)))
        .await
        .unwrap();
    assert_eq!(reports, [(60, 700)]);
    assert_eq!(news.find(New::TOWN.eq("Lyon")).count().await.unwrap(), 700);
}

#[tokio::test]
async fn a_new_constraint_reports_duplicates_and_then_binds_every_version() {
    let (bed, olds) = table_of(10).await;
    olds.update(7).set(Old::CODE, 2).await.unwrap();
    let strict = bed.db.table::<Strict>();
    refused!(
        strict
            .create(Strict {
                id: 20,
                age: 1,
                code: 3
            })
            .await,
        Error::IndexNotReady { .. }
    );
    refused!(strict.migrate().await, Error::Duplicates { groups, .. } if *groups == [["2", "7"]]);
    refused!(
        strict.get_by(Strict::CODE, 2).await,
        Error::IndexNotReady { .. }
    );
    olds.create(old(10)).await.unwrap();
    strict.update(7).set(Strict::CODE, 7).await.unwrap();
    assert_eq!(strict.migrate().await.unwrap(), ["code"]);

    refused!(
        strict
            .create(Strict {
                id: 20,
                age: 1,
                code: 10
            })
            .await,
        Error::Unique { .. }
    );
    refused!(olds.create(old(20)).await, Error::Mismatch { .. });
    refused!(
        olds.update(1).set(Old::CODE, 2).await,
        Error::Mismatch { .. }
    );
    olds.update(1).add(Old::AGE, 1).await.unwrap();
    refused!(
        strict
            .create(Strict {
                id: 20,
                age: 1,
                code: 1
            })
            .await,
        Error::Unique { .. }
    );
    assert!(olds.delete(1).await.unwrap());

    assert!(!olds.drop_index("age").await.unwrap());
    assert!(olds.drop_index("code").await.unwrap());
    olds.create(old(20)).await.unwrap();
    assert_eq!(
        olds.find(Old::RETIRED.eq("kept")).count().await.unwrap(),
        11
    );
    assert_eq!(
        by_hand::<usize>(&bed.db, &["ZCARD", &sibling(&olds.key(0), "index")]).await,
        11 * 3
    );
    assert_clean(&olds).await;
}

#[tokio::test]
async fn saving_leaves_alone_json_that_only_another_version_understands() {
    #[derive(Debug, serde::Serialize, serde::Deserialize)]
    struct Settings {
        dark: bool,
    }
    #[model]
    #[derive(Debug)]
    struct Profile {
        id: u8,
        visits: u8,
        #[field(json)]
        settings: Settings,
    }
    let bed = Bed::new().await;
    let (profiles, newer) = (bed.db.table::<Profile>(), r#"{"dark":true,"font":3}"#);
    profiles
        .create(Profile {
            id: 1,
            visits: 0,
            settings: Settings { dark: true },
        })
        .await
        .unwrap();
    by_hand::<()>(&bed.db, &["HSET", &profiles.key(1), "settings", newer]).await;
    profiles.update(1).add(Profile::VISITS, 1).await.unwrap();
    assert_eq!(
        by_hand::<String>(&bed.db, &["HGET", &profiles.key(1), "settings"]).await,
        newer
    );
}

#[tokio::test]
async fn an_unknown_format_is_refused_by_every_call() {
    let (bed, olds) = table_of(1).await;
    let schema = sibling(&olds.key(0), "schema");
    by_hand::<()>(
        &bed.db,
        &["HSET", &schema, "layout", "2 1 int", "fits", "2 1 int "],
    )
    .await;
    let olds = bed.db.table::<Old>();
    refused!(olds.get(0).await, Error::Format { found, .. } if found == "2");
    refused!(olds.count().await, Error::Format { .. });
    refused!(olds.create(old(1)).await, Error::Format { .. });
    refused!(olds.delete(0).await, Error::Format { .. });
    refused!(olds.expire(0, HOUR).await, Error::Format { .. });
    refused!(bed.db.stored_table("person").await, Error::Format { .. });
}

#[tokio::test]
async fn a_build_has_no_holes_when_the_server_loses_its_latest_writes() {
    for (saved_at, lost_at) in [(1, 3), (2, 4)] {
        let server = Server::with_args(&["--enable-debug-command", "yes"]);
        let db = server.connect().await;
        fill(&db.table(), (0..1000).map(old)).await;
        let (strict, mut pages) = (db.table::<Strict>(), 0);
        let build = strict.migrate_with(|_| {
            pages += 1;
            if pages == saved_at {
                server.run::<()>(&["SAVE"]);
            } else if pages == lost_at {
                server.run::<()>(&["DEBUG", "RELOAD", "NOSAVE"]);
            }
        });
        build.await.unwrap();
        assert_eq!(strict.find(Strict::CODE.ge(0)).count().await.unwrap(), 1000);
    }
}

#[tokio::test]
async fn a_stricter_constraint_takes_over_and_can_be_taken_back() {
    #[model(name = "login", unique = "name")]
    struct Plain {
        name: String,
    }
    #[model(name = "login", unique = "name")]
    struct Folded {
        #[field(ignore_case, default)]
        name: String,
    }
    let bed = Bed::new().await;
    let (plains, foldeds) = (bed.db.table::<Plain>(), bed.db.table::<Folded>());
    let plain = async |name: &str| plains.create(Plain { name: name.into() }).await;
    let folded = async |name: &str| foldeds.create(Folded { name: name.into() }).await;
    plain("ann").await.unwrap();
    foldeds.migrate().await.unwrap();
    folded("bob").await.unwrap();
    refused!(folded("ANN").await, Error::Unique { .. });
    refused!(plain("BOB").await, Error::Mismatch { .. });

    assert!(plains.drop_index("name").await.unwrap());
    refused!(plain("bob").await, Error::Unique { .. });
    plain("BOB").await.unwrap();
}

#[tokio::test]
async fn a_table_that_was_migrated_while_empty_keeps_its_constraints() {
    let (bed, olds) = table_of(0).await;
    let strict = bed.db.table::<Strict>();
    strict.migrate().await.unwrap();
    strict
        .create(Strict {
            id: 1,
            age: 1,
            code: 1,
        })
        .await
        .unwrap();
    strict.delete(1).await.unwrap();
    refused!(olds.create(old(1)).await, Error::Mismatch { .. });
}

#[tokio::test]
async fn a_default_that_was_indexed_outlasts_a_change_of_default() {
    #[derive(Debug, Clone, Copy, PartialEq, Default, Field)]
    enum Before {
        #[default]
        Free,
        Paid,
    }
    #[derive(Debug, Clone, Copy, PartialEq, Default, Field)]
    enum After {
        Free,
        #[default]
        Paid,
    }
    #[model(name = "person")]
    struct First {
        id: u32,
        age: u8,
        #[field(default)]
        plan: Before,
    }
    #[model(name = "person")]
    struct Second {
        id: u32,
        #[field(default)]
        plan: After,
    }
    let (bed, olds) = table_of(1).await;
    let (firsts, seconds) = (bed.db.table::<First>(), bed.db.table::<Second>());
    firsts.migrate().await.unwrap();
    olds.create(old(1)).await.unwrap();
    firsts.update(1).add(First::AGE, 1).await.unwrap();
    for id in [0, 1] {
        assert_eq!(seconds.get(id).await.unwrap().unwrap().plan, After::Free);
    }
    assert_eq!(
        seconds
            .find(Second::PLAN.eq(After::Free))
            .count()
            .await
            .unwrap(),
        2
    );
}

#[tokio::test]
async fn a_marked_record_that_does_not_decode_fails_no_other_query() {
    let (bed, olds) = table_of(1).await;
    let news = bed.db.table::<New>();
    news.migrate().await.unwrap();
    fill(&olds, [old(1), old(2)]).await;
    by_hand::<()>(&bed.db, &["HSET", &olds.key(1), "age", "old"]).await;
    assert_eq!(news.find(New::TOWN.eq("Lyon")).ids().await.unwrap(), [0, 2]);
}

#[tokio::test]
async fn an_interrupted_drop_is_finished_by_the_next() {
    let server = Server::start();
    let proxy = Proxy::to(&server);
    let db = proxy.connect().await;
    fill(&db.table(), (0..2000).map(old)).await;
    let news = db.table::<New>();
    run_for(&proxy, 4, pin!(news.drop_index("retired"))).await;
    assert!(news.drop_index("retired").await.unwrap());
    assert!(!news.drop_index("retired").await.unwrap());
    assert_eq!(
        server.run::<usize>(&["ZCARD", &sibling(&news.key(0), "index")]),
        2000 * 2
    );
    assert_clean(&news).await;
}
