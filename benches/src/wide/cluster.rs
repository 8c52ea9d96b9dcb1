//! The headline work on a cluster of three primaries, against the same on one server.

use anyhow::{Result, ensure};
use redis_orm::prelude::*;
use testkit::{Cluster, Server};

use crate::cache::record::{Made, User};
use crate::harness::{Bench, Meter, Row, Sample, Unit, concurrently};
use crate::model::person::{Person, Status, load, person};
use crate::workflow::Tally;
use crate::workflow::ours::Graph;

#[derive(Debug, Clone, Copy)]
enum Work {
    Create,
    Get,
    Query,
    CacheHit,
    CacheMany,
    Graph,
}

const ROWS: [(&str, Work); 6] = [
    ("cluster/create-concurrent", Work::Create),
    ("cluster/get", Work::Get),
    ("cluster/query", Work::Query),
    ("cluster/cache-hit", Work::CacheHit),
    ("cluster/cache-many", Work::CacheMany),
    ("cluster/graph", Work::Graph),
];

pub async fn run(bench: &mut Bench) -> Result<()> {
    let cluster = Cluster::start();
    for (name, work) in ROWS {
        let row = Row {
            name,
            peer: "one server",
            unit: Unit::PerSecond,
            target: 0.0,
        };
        bench
            .compare(
                row,
                async |_| time(&cluster.servers, work).await,
                async |one| time(std::slice::from_ref(one), work).await,
            )
            .await?;
    }
    Ok(())
}

async fn time(servers: &[Server], work: Work) -> Result<Sample> {
    servers
        .iter()
        .for_each(|server| server.run(&["FLUSHALL", "SYNC"]));
    let db = servers[0].connect().await;
    let (people, users) = (db.table::<Person>(), db.cache::<User>(Made));
    load(&people, 0..10_000).await?;
    users.get_many(0..1000).await?;
    let total = match work {
        Work::Create | Work::Graph => 20_000,
        Work::Get | Work::CacheHit => 100_000,
        Work::Query | Work::CacheMany => 2000,
    };
    let meter = Meter::start(&servers[0]);
    if let Work::Graph = work {
        db.start_many((0..total as u64 / 4).map(|n| Graph { n }))
            .await?;
        Worker::new(&db)
            .register::<Graph>(Tally::new())
            .concurrency(100)
            .run_until_idle()
            .await?;
        ensure!(
            db.runs::<Graph>()
                .status(RunStatus::Finished)
                .count()
                .await?
                == total as u64 / 4
        );
        return Ok(meter.stop(total));
    }
    let handles = std::sync::Arc::new((people, users));
    let call = move |n: usize| {
        let handles = handles.clone();
        async move {
            let (people, users) = &*handles;
            let filter = || {
                Person::CITY
                    .eq("city7")
                    .and(Person::STATUS.eq(Status::Idle))
                    .and(Person::AGE.ge(20))
            };
            ensure!(match work {
                Work::Create => people.create(person(10_000 + n)).await.is_ok(),
                Work::Get => people.get(n as u64 % 10_000).await?.is_some(),
                Work::Query => people.find(filter()).limit(20).list().await?.len() == 20,
                Work::CacheHit => users.get(&(n as u32 % 1000)).await?.is_some(),
                _ => users.get_many(0..100).await?.len() == 100,
            });
            Ok(())
        }
    };
    concurrently(total, call).await?;
    Ok(meter.stop(total))
}
