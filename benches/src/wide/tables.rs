//! Tables with many records, and with large ones.

use std::time::Duration;

use anyhow::Result;
use futures_util::future::try_join_all;
use redis_orm::prelude::*;

use super::Stopwatch;
use crate::model::person::{Person, Status, load, person, person_model};

const RECORDS: usize = 100_000;

person_model!(
    Renamed,
    unique = ["email", "name"],
    index = ["city", "status", "age"]
);

#[model(exclude = ["body"])]
struct Document {
    id: u64,
    tags: Vec<String>,
    body: String,
}

macro_rules! broad {
    ($($field:ident)*) => {
        #[model]
        #[derive(Default)]
        struct Broad { $($field: u32),* }
    };
}
broad! {
    a0 a1 a2 a3 a4 a5 a6 a7 a8 a9 b0 b1 b2 b3 b4 b5 b6 b7 b8 b9 c0 c1 c2 c3 c4 c5 c6 c7 c8 c9
    d0 d1 d2 d3 d4 d5 d6 d7 d8 d9 e0 e1 e2 e3 e4 e5 e6 e7 e8 e9
}

pub async fn run(watch: &Stopwatch<'_>) -> Result<()> {
    let db = watch.server.connect().await;
    let people = db.table::<Person>();
    load(&people, 0..1).await?;
    let adults = || people.find(Person::AGE.ge(40).and(Person::STATUS.ne(Status::Idle)));
    let emails = Person::EMAIL.any_of((0..1000).map(|n| person(n * 7).email));
    watch
        .time(
            "create_many 100,000",
            people.create_many((1..RECORDS).map(person)),
        )
        .await?;
    watch
        .time("get_many 100,000", people.get_many(0..RECORDS as u64))
        .await?;
    watch.time("list 100,000", people.all().list()).await?;
    watch.time("count by two ranges", adults().count()).await?;
    watch
        .time(
            "first 20 by two sort keys",
            adults()
                .order_by(Person::CITY.asc())
                .order_by(Person::AGE.desc())
                .limit(20)
                .list(),
        )
        .await?;
    watch
        .time("any_of 1,000", people.find(emails).list())
        .await?;
    watch
        .time(
            "1,000 updates of one record at once",
            try_join_all((0..1000).map(|_| people.update(1).add(Person::AGE, 1).into_future())),
        )
        .await?;
    let mut tx = db.transaction();
    (RECORDS..RECORDS + 100).for_each(|n| _ = tx.create(&people, person(n)));
    watch.time("transaction of 100", tx.commit()).await?;
    watch.time("check 100,000", people.check()).await?;
    watch
        .time("migrate 100,000", db.table::<Renamed>().migrate())
        .await?;
    watch
        .time("delete_all 100,000", people.delete_all())
        .await?;
    watch.time("drop_index", people.drop_index("name")).await?;

    load(&people, 0..1).await?;
    load(&people.with_ttl(Duration::from_secs(4)), 1..RECORDS / 2).await?;
    tokio::time::sleep(Duration::from_secs(4)).await;
    watch.time("sweep 50,000", people.sweep()).await?;

    let broad = db.table::<Broad>();
    watch
        .time(
            "create_many 10,000 of 50 indexed fields",
            broad.create_many((0..10_000).map(|_| Broad::default())),
        )
        .await?;
    watch
        .time("list 10,000 of 50 indexed fields", broad.all().list())
        .await?;

    for (what, tags, body) in [("of 1 MB", 0, 1 << 20), ("of 990 list elements", 990, 0)] {
        let documents = db.table::<Document>();
        let document = |id| Document {
            id,
            tags: (0..tags).map(|n| format!("tag{n}")).collect(),
            body: "x".repeat(body),
        };
        watch
            .time(
                &format!("create_many 200 {what}"),
                documents.create_many((0..200).map(document)),
            )
            .await?;
        watch
            .time(
                &format!("list 200 {what}"),
                documents.find(!Document::TAGS.contains("none")).list(),
            )
            .await?;
        watch
            .time(&format!("check 200 {what}"), documents.check())
            .await?;
        watch
            .time(&format!("delete_all 200 {what}"), documents.delete_all())
            .await?;
    }
    Ok(())
}
