//! Every kind of call, on ordinary and on large records, with the longest script that each ran.
//! It has no peer, and runs only when asked for as `model/wide`.

use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::future::try_join_all;
use redis::Value;
use redis_orm::prelude::*;
use testkit::Server;

use super::person::{Person, Status, load, person};
use crate::harness::Bench;

const RECORDS: usize = 100_000;

#[model(name = "Person", unique = ["email", "name"], index = ["city", "status", "age"])]
struct Renamed {
    id: u64,
    name: String,
    email: String,
    city: String,
    status: Status,
    age: u32,
}

#[model(exclude = ["body"])]
struct Document {
    id: u64,
    tags: Vec<String>,
    body: String,
}

async fn time<T>(
    server: &Server,
    what: &str,
    call: impl IntoFuture<Output = redis_orm::Result<T>>,
) -> Result<()> {
    server.run::<()>(&["SLOWLOG", "RESET"]);
    let started = Instant::now();
    call.await?;
    let elapsed = started.elapsed().as_secs_f64() * 1e3;
    let log: Vec<Vec<Value>> = server.run(&["SLOWLOG", "GET", "-1"]);
    let micros = log
        .iter()
        .filter_map(|entry| redis::from_redis_value_ref::<u32>(entry.get(2)?).ok());
    let longest = micros.max().map_or("under 1".to_owned(), |micros| {
        format!("{:.1}", f64::from(micros) / 1e3)
    });
    println!("{what:<48}{elapsed:>9.1} ms   longest command {longest} ms");
    Ok(())
}

pub async fn run(bench: &mut Bench) -> Result<()> {
    if !bench.wants("model/wide") || bench.wants("") {
        return Ok(());
    }
    let server = bench.empty_server();
    server.run::<()>(&[
        "CONFIG",
        "SET",
        "slowlog-log-slower-than",
        "1000",
        "slowlog-max-len",
        "100000",
    ]);
    let db = server.connect().await;
    let people = db.table::<Person>();
    load(&people, 0..1).await?;
    let adults = || people.find(Person::AGE.ge(40).and(Person::STATUS.ne(Status::Idle)));
    let emails = Person::EMAIL.any_of((0..1000).map(|n| person(n * 7).email));
    time(
        server,
        "create_many 100,000",
        people.create_many((1..RECORDS).map(person)),
    )
    .await?;
    time(
        server,
        "get_many 100,000",
        people.get_many(0..RECORDS as u64),
    )
    .await?;
    time(server, "list 100,000", people.all().list()).await?;
    time(server, "count by two ranges", adults().count()).await?;
    time(
        server,
        "first 20 by two sort keys",
        adults()
            .order_by(Person::CITY.asc())
            .order_by(Person::AGE.desc())
            .limit(20)
            .list(),
    )
    .await?;
    time(server, "any_of 1,000", people.find(emails).list()).await?;
    time(
        server,
        "1,000 updates of one record at once",
        try_join_all((0..1000).map(|_| people.update(1).add(Person::AGE, 1).into_future())),
    )
    .await?;
    let mut tx = db.transaction();
    (RECORDS..RECORDS + 100).for_each(|n| _ = tx.create(&people, person(n)));
    time(server, "transaction of 100", tx.commit()).await?;
    time(server, "check 100,000", people.check()).await?;
    time(server, "migrate 100,000", db.table::<Renamed>().migrate()).await?;
    time(server, "delete_all 100,000", people.delete_all()).await?;
    time(server, "drop_index", people.drop_index("name")).await?;

    load(&people, 0..1).await?;
    load(&people.with_ttl(Duration::from_secs(4)), 1..RECORDS / 2).await?;
    tokio::time::sleep(Duration::from_secs(4)).await;
    time(server, "sweep 50,000", people.sweep()).await?;

    for (what, tags, body) in [("of 1 MB", 0, 1 << 20), ("of 990 list elements", 990, 0)] {
        let documents = db.table::<Document>();
        let document = |id| Document {
            id,
            tags: (0..tags).map(|n| format!("tag{n}")).collect(),
            body: "x".repeat(body),
        };
        time(
            server,
            &format!("create_many 200 {what}"),
            documents.create_many((0..200).map(document)),
        )
        .await?;
        time(
            server,
            &format!("list 200 {what}"),
            documents.find(!Document::TAGS.contains("none")).list(),
        )
        .await?;
        time(server, &format!("check 200 {what}"), documents.check()).await?;
        time(
            server,
            &format!("delete_all 200 {what}"),
            documents.delete_all(),
        )
        .await?;
    }
    Ok(())
}
