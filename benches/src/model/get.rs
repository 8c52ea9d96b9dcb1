//! Reading by id, beside the `redis-om` crate.

use anyhow::{Context, Result, ensure};
use redis_om::HashModel;

use redis_orm::Model;

use super::person::{Person, fresh, load, person, person_model};
use crate::harness::{Bench, Meter, Row, Unit, concurrently};

const RECORDS: usize = 10_000;
const READS: usize = 150_000;

#[derive(HashModel)]
struct Peer {
    id: String,
    name: String,
    email: String,
    city: String,
    status: String,
    age: u32,
    score: f64,
    joined: u64,
    note: String,
}

person_model! {
    /// A [`Person`] that is kept in the process.
    NearPerson, unique = "email", index = ["city", "status", "age"], near = 20_000
}

pub async fn run(bench: &mut Bench) -> Result<()> {
    compare(bench, "model/get", 1.25, 1, |person: &Person| person.joined).await?;
    compare(bench, "model/near", 20.0, 20, |person: &NearPerson| {
        person.joined
    })
    .await
}

/// Our side makes `times` as many reads, so that it runs long enough to be timed.
async fn compare<M: Model<Id = u64>>(
    bench: &mut Bench,
    name: &str,
    target: f64,
    times: usize,
    joined_of: fn(&M) -> u64,
) -> Result<()> {
    if !bench.wants(name) {
        return Ok(());
    }
    let server = bench.empty_server();
    load(&fresh(server).await, 0..RECORDS).await?;
    let people = server.connect().await.table::<M>();
    let mut connection = redis_om::Client::open(server.url())?
        .get_multiplexed_tokio_connection()
        .await?;
    for p in (0..RECORDS).map(person) {
        let (id, status) = (p.id.to_string(), format!("{:?}", p.status));
        let (name, email, city, age, score, joined, note) =
            (p.name, p.email, p.city, p.age, p.score, p.joined, p.note);
        Peer {
            id,
            name,
            email,
            city,
            status,
            age,
            score,
            joined,
            note,
        }
        .save(&mut connection)
        .await?;
    }
    let joined = |n| 1_700_000_000 + (n % RECORDS) as u64;
    let row = Row {
        name,
        peer: "redis-om",
        unit: Unit::PerSecond,
        target,
    };
    let ours = async |server: &_| {
        let (meter, people) = (Meter::start(server), people.clone());
        let read = move |n| {
            let people = people.clone();
            async move {
                let person = people.get((n % RECORDS) as u64).await?.context("missing")?;
                ensure!(joined_of(&person) == joined(n));
                Ok(())
            }
        };
        concurrently(times * READS, read)
            .await
            .map(|()| meter.stop(times * READS))
    };
    let peer = async |server: &_| {
        let (meter, connection) = (Meter::start(server), connection.clone());
        let read = move |n: usize| {
            let mut connection = connection.clone();
            async move {
                ensure!(
                    Peer::get((n % RECORDS).to_string(), &mut connection)
                        .await?
                        .joined
                        == joined(n)
                );
                Ok(())
            }
        };
        concurrently(READS, read).await.map(|()| meter.stop(READS))
    };
    bench.compare(row, ours, peer).await
}
