//! What `wait_for_replicas(1)` costs, against the same primary and replica without it.

use anyhow::Result;
use redis_orm::prelude::*;
use testkit::{Server, eventually};

use crate::harness::{Bench, Meter, Row, Sample, Unit, concurrently};
use crate::model::person::{Person, empty, person};

pub async fn run(bench: &mut Bench) -> Result<()> {
    let (primary, replica) = (Server::start(), Server::start());
    replica.run::<()>(&["REPLICAOF", "127.0.0.1", &primary.port().to_string()]);
    let people: Table<Person> = primary
        .builder()
        .wait_for_replicas(1)
        .connect()
        .await?
        .table();
    eventually("the replica follows", async || {
        people.upsert(person(0)).await.is_ok()
    })
    .await;
    for (name, concurrent) in [
        ("replicas/create", false),
        ("replicas/create-concurrent", true),
    ] {
        let row = Row {
            name,
            peer: "not waiting",
            unit: Unit::PerSecond,
            target: 0.0,
        };
        let waiting = async |_: &Server| time(&primary, 1, concurrent).await;
        bench
            .compare(row, waiting, async |_| time(&primary, 0, concurrent).await)
            .await?;
    }
    Ok(())
}

async fn time(primary: &Server, replicas: usize, concurrent: bool) -> Result<Sample> {
    empty(primary);
    let people: Table<Person> = primary
        .builder()
        .wait_for_replicas(replicas)
        .connect()
        .await?
        .table();
    let create = move |n| {
        let people = people.clone();
        async move { Ok(people.create(person(n)).await.map(drop)?) }
    };
    let meter = Meter::start(primary);
    if concurrent {
        concurrently(20_000, create).await?;
        return Ok(meter.stop(20_000));
    }
    for n in 0..2000 {
        create(n).await?;
    }
    Ok(meter.stop(2000))
}
