//! Each public call on small data: its time on two runtimes and with a slow network, and its round trips.

use std::time::{Duration, Instant};

use anyhow::Result;
use redis_orm::prelude::*;
use testkit::{Proxy, Server};

use super::engine::Asleep;
use crate::cache::record::{Made, Member, Members, NearUser, User};
use crate::model::person::{Person, Status, load, person};
use crate::workflow::Tally;
use crate::workflow::ours::Graph;
use crate::workflow::rig::Single;

const RECORDS: usize = 10_000;

/// A call's name, its median time, and its usual round trips.
type Timing = (&'static str, Duration, usize);

#[cached(reads = [Person])]
async fn double(_db: &Db, n: u64) -> Result<u64> {
    Ok(2 * n)
}

pub async fn run(server: &Server) -> Result<()> {
    let url = server.url();
    let threaded = tokio::spawn(time_all(url.clone(), "a", 300, None)).await??;
    let single = tokio::task::spawn_blocking(move || {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        runtime.block_on(time_all(url, "b", 300, None))
    });
    let single = single.await??;
    let proxy = Proxy::to(server);
    let delayed = time_all(proxy.url(), "c", 30, Some(proxy)).await?;
    println!(
        "\n{:<34}{:>14}{:>14}{:>14}{:>13}",
        "median µs", "multi-thread", "single-thread", "1 ms delay", "round trips"
    );
    for (((name, threaded, _), (_, single, _)), (_, delayed, trips)) in
        threaded.into_iter().zip(single).zip(delayed)
    {
        println!(
            "{name:<34}{:>14.1}{:>14.1}{:>14.1}{trips:>13}",
            micros(threaded),
            micros(single),
            micros(delayed)
        );
    }
    Ok(())
}

fn micros(time: Duration) -> f64 {
    time.as_secs_f64() * 1e6
}

async fn time_all(
    url: String,
    prefix: &str,
    repeats: usize,
    proxy: Option<Proxy>,
) -> Result<Vec<Timing>> {
    let db = Db::builder(url).prefix(prefix).connect().await?;
    let people = db.table::<Person>();
    load(&people, 0..RECORDS).await?;
    let (users, near, members) = (
        db.cache::<User>(Made),
        db.cache::<NearUser>(Made),
        db.cache::<Member>(Members::with(20).await?),
    );
    let values = db.value_cache::<u64, u64>("values", Duration::from_secs(600));
    let (mut record, mut other) = (
        people.replace(person(9000)).await?.record,
        people.replace(person(9001)).await?.record,
    );
    let runs = db
        .start_many((0..repeats as u64).map(|n| Graph { n }))
        .await?;
    let asleep = db.start_many((0..repeats).map(|_| Asleep)).await?;
    let worker = || Worker::new(&db).register::<Graph>(Tally::new());
    worker().run_until_idle().await?;
    proxy
        .iter()
        .for_each(|proxy| proxy.delay(Duration::from_millis(1)));

    let mut timings = Vec::new();
    let trips = || proxy.as_ref().map_or(0, Proxy::round_trips);
    macro_rules! time {
        (|$n:ident, $id:ident| $($name:literal: $call:expr;)*) => {$(
            let mut samples = Vec::new();
            for $n in 0..repeats {
                let $id = $n as u64;
                let _ = $id;
                let (before, started) = (trips(), Instant::now());
                $call.await?;
                samples.push((started.elapsed(), trips() - before));
            }
            samples.sort();
            timings.push(($name, samples[repeats / 2].0, samples[repeats / 2].1));
        )*};
    }
    let hour = Duration::from_secs(3600);
    let by_age = || people.all().order_by(Person::AGE.desc());
    let narrow = || {
        people.find(
            Person::CITY
                .eq("city7")
                .and(Person::STATUS.eq(Status::Idle))
                .and(Person::AGE.ge(30)),
        )
    };
    let mut ping = db.connection();
    time! { |n, id|
        "a bare PING": redis::cmd("PING").exec_async(&mut ping);
        "table create": people.create(person(RECORDS + n));
        "table upsert": people.upsert(person(n));
        "table replace": people.replace(person(n));
        "table validate": people.validate(&person(n));
        "table create_many of 20": people.create_many((0..20).map(|at| person(2 * RECORDS + n * 20 + at)));
        "table get": people.get(id);
        "table get_by": people.get_by(Person::EMAIL, person(n).email);
        "table get_many of 20": people.get_many(id..id + 20);
        "table exists": people.exists(id);
        "table count": people.count();
        "table update": people.update(id).add(Person::AGE, 1);
        "table modify": people.modify(id, |person| person.age += 1);
        "record save": { record.age += 1; record.save() };
        "record reload": record.reload();
        "transaction of 2": {
            (record.age, other.age) = (record.age + 1, other.age + 1);
            let mut tx = db.transaction();
            tx.save(&mut record);
            tx.save(&mut other);
            tx.commit()
        };
        "query first": by_age().first();
        "query page of 20": by_age().limit(20).page();
        "query page of 20 at offset 5,000": by_age().offset(5000).limit(20).list();
        "query of three conditions": narrow().limit(20).list();
        "query count": people.find(Person::AGE.ge(30)).count();
        "query ids of 20": by_age().limit(20).ids();
        "query select of 20": by_age().limit(20).select((Person::CITY, Person::AGE));
        "query max": people.all().max(Person::AGE);
        "query sum of three conditions": narrow().sum(Person::AGE);
        "query count_by of 3 groups": people.all().count_by(Person::STATUS);
        "query rank": by_age().rank(&record);
        "table expire": people.expire(id, hour);
        "table renew": people.renew(id, hour);
        "table ttl": people.ttl(id);
        "table persist": people.persist(id);
        "table delete": people.delete(id);
        "table migrate, with nothing to do": people.migrate();
        "cache get, miss": users.get(&(id as u32));
        "cache get, hit": users.get(&(id as u32));
        "cache get, near": near.get(&7);
        "cache get_many of 20 misses": users.get_many((0..20).map(|at| (1000 + n * 20 + at) as u32));
        "cache get_many of 20 hits": users.get_many((0..20).map(|at| (1000 + n * 20 + at) as u32));
        "cache save_with": users.save_with(User::new(1), async { Ok(User::new(1)) });
        "cache guard": db.guard().entry(&users, 1).commit(async { anyhow::Ok(()) });
        "cache invalidate": users.invalidate(&(id as u32));
        "cache invalidate_tag": db.invalidate_tag("org", id);
        "cached function, hit": double(&db, 1);
        "cache list of 20": members.list(0);
        "cache next_id": members.next_id(0);
        "value cache get_with, hit": values.get_with(&1, async { anyhow::Ok(1) });
        "workflow start": db.start(Single { n: id });
        "workflow start_once": db.start_once(n, Single { n: id });
        "workflow debounce": db.start(Single { n: id }).debounce("key", hour);
        "workflow start in a transaction": {
            let mut tx = db.transaction();
            tx.create(&people, person(100 * RECORDS + n));
            tx.start(Single { n: id });
            tx.commit()
        };
        "workflow schedule": db.schedule(n.to_string(), Single { n: id }).every(hour);
        "run signal": asleep[n].signal(Asleep::ANSWER, id);
        "workflow start_many of 20": db.start_many((0..20).map(|n| Single { n }));
        "workflow run by id": db.run::<Graph>(runs[n].id());
        "workflow runs, a page of 50": db.runs::<Single>().page();
        "workflow runs, count": db.runs::<Single>().count();
        "run status": runs[n].status();
        "run monitor": runs[n].monitor();
        "run wait, when it has ended": runs[n].wait();
        "run output": runs[n].output(Graph::LAST);
        "run expire": runs[n].expire(hour);
        "run delete": runs[n].delete();
    }
    tokio::select! {
        worked = worker().run_until(std::future::pending::<()>()) => worked?,
        timed = async {
            time! { |n, id| "run of 4 jobs, start to end": async { db.start(Graph { n: id }).await?.wait().await }; }
            anyhow::Ok(())
        } => timed?,
    }
    Ok(timings)
}
