//! Tables as a console sees them.

use redis_orm::Error;
use redis_orm::prelude::*;
use serde_json::json;
use testkit::{Bed, Server, eventually};

use crate::fixtures::*;

#[tokio::test]
async fn tables_are_listed_with_their_counts_and_indexes() {
    #[model(name = "User", unique = "email", index = ["bio"])]
    struct Newer {
        id: u64,
        email: String,
        bio: Option<String>,
    }
    #[model(name = "odd:{name}*")]
    struct Odd {
        id: String,
    }
    let (bed, _) = users(3).await;
    bed.db
        .table::<Newer>()
        .update(1)
        .set(Newer::BIO, "hello")
        .await
        .unwrap();
    let index = |name, unique, ready| json!({"name": name, "unique": unique, "ready": ready});
    let indexes = [
        index("age", false, true),
        index("bio", false, false),
        index("city", false, true),
        index("email", true, true),
    ];
    let scope = bed.db.scope("a");
    scope
        .table()
        .create(Odd {
            id: "schema".into(),
        })
        .await
        .unwrap();
    assert_eq!(
        json!(bed.db.tables().await.unwrap()),
        json!([{"name": "User", "shards": 1, "records": 3, "expired": 0, "indexes": indexes}])
    );
    let names: Vec<_> = scope
        .tables()
        .await
        .unwrap()
        .into_iter()
        .map(|table| table.name)
        .collect();
    assert_eq!(names, ["odd:{name}*"]);
    refused!(scope.stored_table("User").await, Error::NotFound { .. });
}

#[tokio::test]
async fn records_are_paged_read_and_swept_as_text() {
    let (bed, users) = users(12).await;
    let raw = bed.db.stored_table("User").await.unwrap();
    users.expire(2, HOUR).await.unwrap();
    users.expire(1, MOMENT).await.unwrap();
    gone(&bed.db, &users.key(1)).await;
    assert_eq!(
        raw.info()
            .await
            .map(|info| (info.records, info.expired))
            .unwrap(),
        (11, 1)
    );

    let first = raw.page(None::<&str>, 9).await.unwrap();
    let second = raw.page(&first.next, 9).await.unwrap();
    assert_eq!(
        (first.rows.len(), first.rows[1].ttl_ms.is_some()),
        (9, true)
    );
    assert_eq!(
        (
            second.rows.iter().map(|row| &*row.id).collect::<Vec<_>>(),
            second.next
        ),
        (vec!["10", "11"], None)
    );
    assert_eq!(
        json!(raw.get("3").await.unwrap()),
        json!({"id": "3", "fields": {"id": "3", "email": email(3), "city": "Lyon", "age": "3"}, "ttl_ms": null})
    );
    assert_eq!(raw.get("1").await.unwrap(), None);
    assert_eq!(raw.get("%33").await.unwrap(), None);
    refused!(raw.page("junk", 9).await, Error::Parse { .. });

    users.expire(2, MOMENT).await.unwrap();
    gone(&bed.db, &users.key(2)).await;
    assert_eq!(raw.sweep().await.unwrap(), 1);
}

#[tokio::test]
async fn listing_tables_reads_no_other_keys() {
    let server = Server::with_args(&["--enable-debug-command", "yes"]);
    let db = server.connect().await;
    db.table().create(user(0)).await.unwrap();
    server.run::<()>(&["DEBUG", "POPULATE", "50000"]);
    server.run::<()>(&["CONFIG", "RESETSTAT"]);
    assert_eq!(db.tables().await.unwrap().len(), 1);
    assert!(server.info::<usize>("total_commands_processed").unwrap() < 20);
}

#[tokio::test]
async fn a_table_is_listed_for_as_long_as_it_has_records() {
    let bed = Bed::new().await;
    let cases = [bed.db.clone(), bed.db.scope("a")].map(async |db| {
        let (users, tasks) = (db.table::<User>(), db.table::<Task>());
        let names = async || {
            Vec::from_iter(
                db.tables()
                    .await
                    .unwrap()
                    .into_iter()
                    .map(|table| table.name),
            )
        };
        users.with_ttl(MOMENT * 20).create(user(0)).await.unwrap();
        users.create(user(1)).await.unwrap();
        let brief = tasks.with_ttl(MOMENT * 20).create(task("a")).await.unwrap();
        // On a busy machine, a record may expire before its table is listed.
        assert!(names().await == ["Task", "User"] || !tasks.exists(brief.id()).await.unwrap());
        eventually("the tasks go", async || names().await == ["User"]).await;
        users.delete_all().await.unwrap();
        assert_eq!(names().await, [""; 0]);
        users.with_ttl(HOUR).create(user(2)).await.unwrap();
        assert_eq!(names().await, ["User"]);
        users.delete(2).await.unwrap();
    });
    futures_util::future::join_all(cases).await;
    nothing_is_left(&bed).await;
}
