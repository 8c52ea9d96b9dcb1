//! A table of a million records, beside one of ten thousand.

use std::time::Instant;

use anyhow::{Result, ensure};
use futures_util::TryStreamExt;
use redis_orm::Table;
use testkit::Server;

use super::person::{Person, load, person};
use crate::harness::{Bench, Meter, Row, Sample, Unit};

const SMALL: usize = 10_000;
const LARGE: usize = 1_000_000;
const TURNS: usize = 1000;

pub async fn run(bench: &mut Bench) -> Result<()> {
    if !bench.wants("model/scale") {
        return Ok(());
    }
    let db = bench.empty_server().connect().await;
    let (small, large) = (db.scope("small").table(), db.scope("large").table());
    load(&small, 0..SMALL).await?;
    for start in (0..LARGE).step_by(SMALL) {
        load(&large, start..start + SMALL).await?;
    }
    let row = Row {
        name: "model/scale",
        peer: "ourselves at 10,000",
        unit: Unit::PerSecond,
        target: 0.9,
    };
    bench
        .compare(
            row,
            async |server| work(server, &large, LARGE).await,
            async |server| work(server, &small, SMALL).await,
        )
        .await?;
    read_whole(&large).await
}

/// A page from anywhere in an order, a count of a range, and a write to an indexed field.
async fn work(server: &Server, people: &Table<Person>, size: usize) -> Result<Sample> {
    let (meter, mut rng) = (Meter::start(server), fastrand::Rng::new());
    for _ in 0..TURNS {
        let page = people
            .all()
            .order_by(Person::AGE.desc())
            .offset(rng.usize(..size - 20))
            .limit(20);
        ensure!(page.list().await?.len() == 20);
        ensure!(people.find(Person::AGE.ge(rng.u32(18..60))).count().await? > size / 10);
        people
            .update(rng.u64(..size as u64))
            .set(Person::AGE, rng.u32(18..78))
            .await?;
    }
    Ok(meter.stop(TURNS))
}

/// Runs each call that reads a whole table, and prints the client's memory.
async fn read_whole(people: &Table<Person>) -> Result<()> {
    let all = || people.all();
    let by_age = all().order_by(Person::AGE.asc()).stream();
    let stream = by_age.try_fold(0, async |count, _| Ok(count + 1));
    ensure!(watched("stream", stream).await? == LARGE);
    let export = people.export().try_fold(0, async |count, _| Ok(count + 1));
    ensure!(watched("export", export).await? == LARGE);
    let ages = watched("sum, indexed", all().sum(Person::AGE)).await?;
    ensure!(ages as usize > 18 * LARGE);
    let joined = watched("sum, not indexed", all().sum(Person::JOINED)).await?;
    ensure!(joined == (0..LARGE as u64).map(|n| 1_700_000_000 + n).sum::<u64>());
    let last = watched("max, not indexed", all().max(Person::SCORE)).await?;
    ensure!(last == Some(person(LARGE - 1).score));
    let adults = people.find(Person::AGE.ge(18));
    ensure!(
        watched("count_by, filtered", adults.count_by(Person::CITY))
            .await?
            .len()
            == 100
    );
    Ok(())
}

/// The peak is the whole process's since it started, so run this row by itself.
async fn watched<T>(what: &str, call: impl Future<Output = redis_orm::Result<T>>) -> Result<T> {
    let started = Instant::now();
    let result = call.await?;
    let rate = LARGE as f64 / started.elapsed().as_secs_f64();
    let peak = peak_kilobytes().map_or("unknown here".to_owned(), |peak| {
        format!("{} MB", peak / 1000)
    });
    println!(
        "{:<26}{rate:>10.0}/s  {what}; this process's peak memory so far: {peak}",
        "model/scale"
    );
    Ok(result)
}

fn peak_kilobytes() -> Option<usize> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))?
        .split_whitespace()
        .next()?
        .parse()
        .ok()
}
