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

pub async fn run(bench: &mut Bench) -> Result<()> {
    let row = |name, target| Row {
        name,
        peer: "hand-written MULTI",
        unit: Unit::PerSecond,
        target,
    };
    if bench.wants("model/create-concurrent") {
        bench
            .compare(
                row("model/create-concurrent", 1.0),
                ours_concurrent,
                peer_concurrent,
            )
            .await?;
    }
    if bench.wants("model/bulk") {
        bench
            .compare(row("model/bulk", 1.2), ours_bulk, peer_bulk)
            .await?;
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

async fn peer_concurrent(server: &Server) -> Result<Sample> {
    let connection = connect(server).await?;
    let meter = Meter::start(server);
    concurrently(CONCURRENT, move |n| insert(connection.clone(), n..n + 1)).await?;
    checked(server, meter.stop(CONCURRENT))
}

async fn peer_bulk(server: &Server) -> Result<Sample> {
    let connection = connect(server).await?;
    let (meter, (size, in_flight)) = (Meter::start(server), PEER_BATCH);
    let batches = stream::iter((0..BULK).step_by(size))
        .map(|start| insert(connection.clone(), start..start + size));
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

async fn insert(mut connection: MultiplexedConnection, ids: std::ops::Range<usize>) -> Result<()> {
    let mut pipe = Pipeline::with_capacity(5 * ids.len());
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
        pipe.cmd("HSET").arg(("person:email", &p.email, p.id));
        pipe.cmd("SADD")
            .arg((format!("person:city:{}", p.city), p.id));
        pipe.cmd("SADD")
            .arg((format!("person:status:{status}"), p.id));
        pipe.cmd("ZADD").arg(("person:age", p.age, p.id));
    }
    Ok(pipe.exec_async(&mut connection).await?)
}
