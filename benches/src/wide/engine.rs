//! What the workflow engine promises at scale: order and fairness under a backlog, and that what is idle costs nothing.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use redis_orm::prelude::*;
use testkit::{Proxy, Server};
use tokio_util::sync::CancellationToken;

use crate::harness::concurrently;

const BACKLOG: u64 = 300_000;
const SCOPES: usize = 10_000;
const WAITING: usize = 1_000_000;
const SCHEDULES: usize = 100_000;

/// The numbers of the jobs that have begun, in order.
type Log = Mutex<Vec<u64>>;

#[job]
async fn note(n: u64, #[state] log: &Log) -> JobResult {
    log.lock().unwrap().push(n);
    Ok(())
}

#[job]
async fn hang(#[state] log: &Log) -> JobResult {
    log.lock().unwrap().push(0);
    std::future::pending().await
}

workflow! {
    pub Asleep;
    wait u64 as answer timeout "30d";
}

pub async fn run(server: &Server) -> Result<()> {
    println!();
    backlog(server).await?;
    suspects(server).await?;
    idle(server).await
}

async fn empty(server: &Server) -> Db {
    server.run::<()>(&["FLUSHALL", "SYNC"]);
    server.connect().await
}

fn worker(db: &Db, log: &Arc<Log>) -> Worker {
    let worker = Worker::new(db).with_scopes().register::<Note>(log.clone());
    worker.register::<Asleep>(()).concurrency(100)
}

async fn start_notes(db: &Db, count: u64) -> Result<()> {
    for first in (0..count).step_by(10_000) {
        db.start_many((first..first + 10_000).map(|n| Note { n }))
            .await?;
    }
    Ok(())
}

/// Three workers take a backlog at the root, and one job of a tenant's that was started after it.
async fn backlog(server: &Server) -> Result<()> {
    let (db, log) = (empty(server).await, Arc::<Log>::default());
    start_notes(&db, BACKLOG).await?;
    db.scope("late").start(Note { n: u64::MAX }).await?;
    let drain = || worker(&db, &log).run_until_idle();
    tokio::try_join!(drain(), drain(), drain())?;
    let mut log = log.lock().unwrap();
    let tenant = log
        .iter()
        .position(|&n| n == u64::MAX)
        .unwrap_or(usize::MAX);
    log.retain(|&n| n != u64::MAX);
    ensure!(log.len() as u64 == BACKLOG, "{} jobs ran", log.len());
    let displaced = log
        .iter()
        .zip(0..)
        .map(|(n, place)| n.abs_diff(place))
        .max();
    println!(
        "a backlog of {BACKLOG}, 300 places: displaced by at most {displaced:?}; a tenant's job began after {tenant}"
    );
    Ok(())
}

/// The speed of ordinary jobs beside a hundred that have each lost two workers, and that never end.
async fn suspects(server: &Server) -> Result<()> {
    let mut rates = Vec::new();
    for hanging in [0, 100] {
        let (db, stop) = (empty(server).await, CancellationToken::new());
        let (hung, log) = (Arc::<Log>::default(), Arc::<Log>::default());
        let serve = |db: &Db| {
            let worker = worker(db, &log).register::<Hang>(hung.clone());
            let worker = worker.lease(Duration::from_secs(1)).grace(Duration::ZERO);
            tokio::spawn(worker.run_until(stop.clone().cancelled_owned()))
        };
        let have_begun = async |log: &Log, jobs| {
            testkit::eventually("they begin", async || log.lock().unwrap().len() >= jobs).await
        };
        db.start_many((0..hanging).map(|_| Hang)).await?;
        let proxies = [Proxy::to(server), Proxy::to(server)];
        for (proxy, deaths) in proxies.iter().zip(1..).filter(|_| hanging > 0) {
            serve(&proxy.connect().await);
            have_begun(&hung, deaths * hanging).await;
            proxy.refuse();
        }
        let serving = serve(&db);
        have_begun(&hung, 2 * hanging + hanging.min(1)).await;
        let began = Instant::now();
        start_notes(&db, 100_000).await?;
        have_begun(&log, 100_000).await;
        rates.push(1e5 / began.elapsed().as_secs_f64());
        stop.cancel();
        serving.await??;
    }
    println!(
        "beside 100 suspects, other jobs run at {:.2} of their speed",
        rates[1] / rates[0]
    );
    Ok(())
}

/// What a worker asks of the server when it has nothing to do.
async fn idle(server: &Server) -> Result<()> {
    let (db, log, stop) = (
        empty(server).await,
        Arc::<Log>::default(),
        CancellationToken::new(),
    );
    let serving = tokio::spawn(worker(&db, &log).run_until(stop.clone().cancelled_owned()));
    let report = async |what: String| {
        let is_busy = || {
            (0..16).any(|partition| {
                let lanes: Vec<String> =
                    server.run(&["ZRANGE", &format!("orm:{{w:{partition}}}:lanes"), "0", "-1"]);
                lanes
                    .iter()
                    .any(|lane| lane.len() > 1 && lane.starts_with(['r', 'h', 't', 'u']))
            })
        };
        while is_busy() {
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        tokio::time::sleep(Duration::from_secs(2)).await;
        let count = |name| server.info::<u64>(name).unwrap_or_default();
        let (scripts, commands) = (server.sent("evalsha"), count("total_commands_processed"));
        tokio::time::sleep(Duration::from_secs(10)).await;
        println!(
            "idle for 10 s with {what}: {} scripts, {} commands, {} connections",
            server.sent("evalsha") - scripts,
            count("total_commands_processed") - commands,
            count("connected_clients"),
        );
    };
    report("nothing".to_owned()).await;

    let root = db.clone();
    concurrently(SCOPES, move |scope| {
        let start = root.scope(scope).start(Note { n: 0 });
        async move { Ok(start.await.map(drop)?) }
    })
    .await?;
    report(format!("{SCOPES} scopes")).await;

    for _ in 0..WAITING / 10_000 {
        db.start_many((0..10_000).map(|_| Asleep)).await?;
    }
    let root = db.clone();
    concurrently(SCHEDULES, move |n| {
        let scope = root.scope(n % SCOPES);
        async move {
            Ok(scope
                .schedule(n.to_string(), Note { n: 0 })
                .every(Duration::from_secs(86_400))
                .await
                .map(drop)?)
        }
    })
    .await?;
    report(format!(
        "those, {WAITING} waiting runs and {SCHEDULES} schedules"
    ))
    .await;
    stop.cancel();
    Ok(serving.await??)
}
