//! Composite indexes, sums and a hot counter, each beside the plainest way to do the same.

use anyhow::{Result, ensure};
use futures_util::TryStreamExt;
use redis_orm::prelude::*;
use testkit::Server;

use crate::harness::{Bench, Meter, Row, Unit, concurrently};

const TICKETS: u32 = 100_000;
const PAGES: usize = 2000;
const ADDS: usize = 100_000;

#[model(composite = [("agent", "open", "opened")], exclude = ["title"])]
struct Ticket {
    agent: u32,
    open: bool,
    opened: u32,
    minutes: u64,
    title: String,
}

#[model(exclude = ["hits"])]
struct Counter {
    id: u8,
    hits: usize,
}

/// Each of ten agents has 10,000 tickets, of which five, old and new, are open.
fn ticket(n: u32) -> Ticket {
    Ticket {
        agent: n % 10,
        open: (n / 10).is_multiple_of(2000),
        opened: n,
        minutes: u64::from(n * 7919 % 10_007),
        title: format!("The printer on floor {n} is jammed again"),
    }
}

fn row<'a>(name: &'a str, peer: &'a str, target: f64) -> Row<'a> {
    Row {
        name,
        peer,
        unit: Unit::PerSecond,
        target,
    }
}

pub async fn run(bench: &mut Bench) -> Result<()> {
    if bench.wants("model/inbox") || bench.wants("model/sum") {
        let tickets = bench.empty_server().connect().await.table();
        for result in tickets.create_many((0..TICKETS).map(ticket)).await? {
            result?;
        }
        if bench.wants("model/inbox") {
            inbox(bench, &tickets).await?;
        }
        if bench.wants("model/sum") {
            sum(bench, &tickets).await?;
        }
    }
    if bench.wants("model/hot") {
        hot(bench).await?;
    }
    Ok(())
}

async fn inbox(bench: &mut Bench, tickets: &Table<Ticket>) -> Result<()> {
    let pages = async |server: &Server, filter: fn(u32) -> Filter<Ticket>, rows| {
        let meter = Meter::start(server);
        for n in 0..PAGES as u32 {
            let newest = tickets.find(filter(n % 10)).order_by(Ticket::OPENED.desc());
            ensure!(newest.limit(20).list().await?.len() == rows);
        }
        Ok(meter.stop(PAGES))
    };
    let mine = |agent| Ticket::AGENT.eq(agent).and(Ticket::OPEN.eq(true));
    let ours = async |server: &Server| pages(server, mine, 5).await;
    let peer = async |server: &Server| pages(server, |_| Filter::all(), 20).await;
    bench
        .compare(row("model/inbox", "our page on one index", 1.0), ours, peer)
        .await
}

async fn sum(bench: &mut Bench, tickets: &Table<Ticket>) -> Result<()> {
    let expected: u64 = (0..TICKETS).map(|n| ticket(n).minutes).sum();
    let ours = async |server: &Server| {
        let meter = Meter::start(server);
        ensure!(tickets.all().sum(Ticket::MINUTES).await? == expected);
        Ok(meter.stop(TICKETS as usize))
    };
    let peer = async |server: &Server| {
        let (meter, records) = (Meter::start(server), tickets.all().stream());
        ensure!(
            records
                .try_fold(0, async |sum, ticket| Ok(sum + ticket.minutes))
                .await?
                == expected
        );
        Ok(meter.stop(TICKETS as usize))
    };
    bench
        .compare(row("model/sum", "streaming the records", 10.0), ours, peer)
        .await
}

async fn hot(bench: &mut Bench) -> Result<()> {
    let server = bench.empty_server();
    let counters = server.connect().await.table::<Counter>();
    let connection = redis::Client::open(server.url())?
        .get_multiplexed_async_connection()
        .await?;
    let ours = async |server: &Server| {
        counters.upsert(Counter { id: 1, hits: 0 }).await?;
        let (meter, table) = (Meter::start(server), counters.clone());
        let add = move |_| {
            let update = table.update(1).add(Counter::HITS, 1);
            async move { Ok(update.await.map(drop)?) }
        };
        concurrently(ADDS, add).await?;
        ensure!(
            counters
                .get(1)
                .await?
                .is_some_and(|counter| counter.hits == ADDS)
        );
        Ok(meter.stop(ADDS))
    };
    let peer = async |server: &Server| {
        server.run::<()>(&["DEL", "counter"]);
        let (meter, connection) = (Meter::start(server), connection.clone());
        let add = move |_| {
            let mut connection = connection.clone();
            async move {
                Ok(redis::Cmd::hincr("counter", "hits", 1)
                    .exec_async(&mut connection)
                    .await?)
            }
        };
        concurrently(ADDS, add).await?;
        ensure!(server.run::<usize>(&["HGET", "counter", "hits"]) == ADDS);
        Ok(meter.stop(ADDS))
    };
    bench
        .compare(row("model/hot", "a bare HINCRBY", 0.5), ours, peer)
        .await
}
