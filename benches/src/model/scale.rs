//! A table of a million records, beside one of ten thousand.

use std::time::Instant;

use anyhow::{Result, ensure};
use futures_util::TryStreamExt;
use redis_orm::Table;
use testkit::Server;

use super::person::{Person, load};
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
    stream(&large).await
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

/// The figure is the whole process's, so it counts what earlier rows left too.
async fn stream(people: &Table<Person>) -> Result<()> {
    let (started, mut count, mut peak) = (Instant::now(), 0, None);
    let mut records = people.all().order_by(Person::AGE.asc()).stream();
    while records.try_next().await?.is_some() {
        count += 1;
        if count % 5000 == 0 {
            peak = peak.max(resident_kilobytes());
        }
    }
    ensure!(count == LARGE);
    let rate = count as f64 / started.elapsed().as_secs_f64();
    let memory = peak.map_or("unknown here".to_owned(), |peak| {
        format!("{} MB", peak / 1000)
    });
    println!(
        "{:<26}{rate:>10.0}/s  this process's peak memory while streaming a million, earlier rows' included: {memory}",
        "model/scale"
    );
    Ok(())
}

fn resident_kilobytes() -> Option<usize> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    status
        .lines()
        .find_map(|line| line.strip_prefix("VmRSS:"))?
        .split_whitespace()
        .next()?
        .parse()
        .ok()
}
