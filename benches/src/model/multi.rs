//! Creating records, beside a hand-written `MULTI` that keeps the same indexes and checks nothing.

use anyhow::{Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use redis::aio::MultiplexedConnection;
use redis::io::tcp::TcpSettings;
use redis::{IntoConnectionInfo, Pipeline};
use testkit::Server;

use super::person::{Status, empty, fresh, load, person};
use crate::harness::{Bench, Meter, Row, Sample, Unit, concurrently};

const CONCURRENT: usize = 50_000;
const BULK: usize = 100_000;
/// The records of one of the peer's bulk transactions, and the transactions that it has in flight.
const PEER_BATCH: (usize, usize) = (200, 4);

/// What the peer keeps its indexes in.
#[derive(Clone, Copy)]
enum Indexes {
    /// The cheapest that find a record by value: a hash, two families of sets, and one sorted set for age.
    Sets,
    /// Sorted sets, which also give what ours do: order, ranges and prefixes on each field, and pages by id.
    Ordered,
}

pub async fn run(bench: &mut Bench) -> Result<()> {
    // Plain sets keep no order, so those rows have no target to reach.
    for (suffix, peer, indexes, targets) in [
        ("", "MULTI, with sets", Indexes::Sets, [0.0; 2]),
        (
            "/zs",
            "MULTI, with sorted sets",
            Indexes::Ordered,
            [0.8, 0.9],
        ),
    ] {
        let (concurrent, bulk) = (
            format!("model/create-concurrent{suffix}"),
            format!("model/bulk{suffix}"),
        );
        let row = |name, target| Row {
            name,
            peer,
            unit: Unit::PerSecond,
            target,
        };
        if bench.wants(&concurrent) {
            let peer = async |server: &_| peer_concurrent(server, indexes).await;
            bench
                .compare(row(&concurrent, targets[0]), ours_concurrent, peer)
                .await?;
        }
        if bench.wants(&bulk) {
            let peer = async |server: &_| peer_bulk(server, indexes).await;
            bench
                .compare(row(&bulk, targets[1]), ours_bulk, peer)
                .await?;
        }
    }
    Ok(())
}

async fn ours_concurrent(server: &Server) -> Result<Sample> {
    let people = fresh(server).await;
    let (meter, table) = (Meter::start(server), people.clone());
    concurrently(CONCURRENT, move |n| {
        let people = table.clone();
        async move { Ok(people.create(person(n)).await.map(drop)?) }
    })
    .await?;
    let sample = meter.stop(CONCURRENT);
    ensure!(people.count().await? == CONCURRENT);
    Ok(sample)
}

async fn ours_bulk(server: &Server) -> Result<Sample> {
    let people = fresh(server).await;
    let meter = Meter::start(server);
    load(&people, 0..BULK).await?;
    let sample = meter.stop(BULK);
    ensure!(people.count().await? == BULK);
    Ok(sample)
}

async fn peer_concurrent(server: &Server, indexes: Indexes) -> Result<Sample> {
    let connection = connect(server).await?;
    let meter = Meter::start(server);
    concurrently(CONCURRENT, move |n| {
        insert(connection.clone(), n..n + 1, indexes)
    })
    .await?;
    checked(server, meter.stop(CONCURRENT))
}

async fn peer_bulk(server: &Server, indexes: Indexes) -> Result<Sample> {
    let connection = connect(server).await?;
    let (meter, (size, in_flight)) = (Meter::start(server), PEER_BATCH);
    let batches = stream::iter((0..BULK).step_by(size))
        .map(|start| insert(connection.clone(), start..start + size, indexes));
    batches
        .buffer_unordered(in_flight)
        .try_collect::<()>()
        .await?;
    checked(server, meter.stop(BULK))
}

async fn connect(server: &Server) -> Result<MultiplexedConnection> {
    empty(server);
    let info = server
        .url()
        .into_connection_info()?
        .set_tcp_settings(TcpSettings::default().set_nodelay(true));
    let patient = redis::AsyncConnectionConfig::new().set_response_timeout(None);
    Ok(redis::Client::open(info)?
        .get_multiplexed_async_connection_with_config(&patient)
        .await?)
}

fn checked(server: &Server, sample: Sample) -> Result<Sample> {
    ensure!(server.run::<usize>(&["ZCARD", "person:age"]) == sample.operations);
    Ok(sample)
}

async fn insert(
    mut connection: MultiplexedConnection,
    ids: std::ops::Range<usize>,
    indexes: Indexes,
) -> Result<()> {
    let mut pipe = Pipeline::with_capacity(6 * ids.len());
    pipe.atomic();
    for p in ids.map(person) {
        let status = match p.status {
            Status::Active => "Active",
            Status::Idle => "Idle",
            Status::Closed => "Closed",
        };
        pipe.cmd("HSET").arg(format!("person:{}", p.id));
        pipe.arg((
            "name", &p.name, "email", &p.email, "city", &p.city, "status", status,
        ));
        pipe.arg((
            "age", p.age, "score", p.score, "joined", p.joined, "note", &p.note,
        ));
        match indexes {
            Indexes::Sets => {
                pipe.cmd("HSET").arg(("person:email", &p.email, p.id));
                pipe.cmd("SADD")
                    .arg((format!("person:city:{}", p.city), p.id));
                pipe.cmd("SADD")
                    .arg((format!("person:status:{status}"), p.id));
            }
            Indexes::Ordered => {
                for (key, value) in [
                    ("person:email", &*p.email),
                    ("person:city", &p.city),
                    ("person:status", status),
                ] {
                    pipe.cmd("ZADD")
                        .arg((key, 0, format!("{value}\0{:010}", p.id)));
                }
                pipe.cmd("ZADD").arg(("person:id", p.id, p.id));
            }
        }
        pipe.cmd("ZADD").arg(("person:age", p.age, p.id));
    }
    Ok(pipe.exec_async(&mut connection).await?)
}
