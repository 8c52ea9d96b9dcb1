//! Reading by id, beside the `redis-om` crate.

use anyhow::{Context, Result, ensure};
use redis_om::HashModel;

use super::person::{fresh, load, person};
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

pub async fn run(bench: &mut Bench) -> Result<()> {
    if !bench.wants("model/get") {
        return Ok(());
    }
    let server = bench.empty_server();
    let people = fresh(server).await;
    load(&people, 0..RECORDS).await?;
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
        name: "model/get",
        peer: "redis-om",
        unit: Unit::PerSecond,
        target: 1.25,
    };
    let ours = async |server: &_| {
        let (meter, people) = (Meter::start(server), people.clone());
        let read = move |n| {
            let people = people.clone();
            async move {
                ensure!(
                    people
                        .get((n % RECORDS) as u64)
                        .await?
                        .context("missing")?
                        .joined
                        == joined(n)
                );
                Ok(())
            }
        };
        concurrently(READS, read).await.map(|()| meter.stop(READS))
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
