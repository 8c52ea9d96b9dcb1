//! The plain queues, with their results kept and their event streams off.

use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
use apalis::prelude::{BoxDynError, TaskSink, WorkerBuilder, WorkerBuilderExt};
use apalis_redis::RedisStorage;
use chasquimq::{Consumer, ConsumerConfig, Producer, ProducerConfig};
use testkit::Server;
use tokio_util::sync::CancellationToken;

use super::{CONCURRENCY, JOBS, Tally};
use crate::harness::{Meter, Sample, concurrently};

const BULK: usize = 1000;

/// `apalis-redis` 1.0 stops with a Lua error when many more are waiting.
const APALIS_JOBS: usize = 7000;

/// `chasquimq` needs Redis 8.6.
pub fn chasquimq_runs_on(server: &Server) -> bool {
    let version = server.info::<String>("redis_version").unwrap_or_default();
    let numbers: Vec<u32> = version
        .split('.')
        .filter_map(|part| part.parse().ok())
        .collect();
    numbers >= vec![8, 6]
}

pub async fn chasquimq(server: &Server) -> Result<Sample> {
    chasquimq_adding(server, true).await
}

/// Many callers each add one job at a time.
pub async fn chasquimq_singly(server: &Server) -> Result<Sample> {
    chasquimq_adding(server, false).await
}

async fn chasquimq_adding(server: &Server, in_bulk: bool) -> Result<Sample> {
    server.run::<()>(&["FLUSHALL", "SYNC"]);
    let (tally, stop) = (Tally::new(), CancellationToken::new());
    let producer =
        Arc::new(Producer::<u64>::connect(&server.url(), ProducerConfig::default()).await?);
    let config = ConsumerConfig {
        concurrency: CONCURRENCY,
        batch: 256,
        block_ms: 100,
        store_results: true,
        result_batch: 256,
        events_enabled: false,
        delayed_enabled: false,
        run_scheduler: false,
        ..Default::default()
    };
    let counting = tally.clone();
    let work = move |job: chasquimq::Job<u64>| {
        let doubled = counting.double(job.payload);
        async move { Ok(doubled.to_string().into()) }
    };
    let consumer = tokio::spawn(Consumer::<u64>::new(server.url(), config).run(work, stop.clone()));
    testkit::eventually("the consumer is there", async || {
        server.run::<usize>(&["DBSIZE"]) > 0
    })
    .await;

    let meter = Meter::start(server);
    let mut ids = Vec::new();
    if in_bulk {
        for first in (0..JOBS as u64).step_by(BULK) {
            ids.extend(
                producer
                    .add_bulk((first..first + BULK as u64).collect())
                    .await?,
            );
        }
    } else {
        let added = Arc::new(Mutex::new(vec![Default::default(); JOBS]));
        let shared = (producer.clone(), added.clone());
        let add = move |n: usize| {
            let (producer, added) = shared.clone();
            async move {
                let id = producer.add(n as u64).await?;
                added.lock().unwrap()[n] = id;
                Ok(())
            }
        };
        concurrently(JOBS, add).await?;
        ids.append(&mut added.lock().unwrap());
    }
    // Each result is a key, beside the stream's.
    tally
        .wait(JOBS, async || Ok(server.run::<usize>(&["DBSIZE"]) > JOBS))
        .await?;
    let sample = meter.stop(JOBS);
    for (n, id) in ids.iter().enumerate().step_by(97) {
        let result = producer.get_result(id).await?;
        ensure!(
            result.as_deref() == Some((n * 2).to_string().as_bytes()),
            "a wrong result"
        );
    }
    stop.cancel();
    consumer.await??;
    Ok(sample)
}

pub async fn apalis(server: &Server) -> Result<Sample> {
    server.run::<()>(&["FLUSHALL", "SYNC"]);
    let (tally, stop) = (Tally::new(), CancellationToken::new());
    let config = apalis_redis::Config::default()
        .batch_size(CONCURRENCY)
        .emit_events(false);
    let done = config.done_jobs_set();
    let mut storage =
        RedisStorage::<u64>::new(apalis_redis::connect(server.url()).await?).with_config(config);
    let counting = tally.clone();
    let work = move |n: u64| {
        let doubled = counting.double(n);
        async move { Ok::<_, BoxDynError>(doubled) }
    };
    let worker = WorkerBuilder::new("bench")
        .backend(storage.clone())
        .concurrency(CONCURRENCY)
        .build(work);
    let stopped = stop.clone().cancelled_owned();

    // With its events off it would sleep between polls, so its worker starts once the jobs are there.
    let meter = Meter::start(server);
    for first in (0..APALIS_JOBS as u64).step_by(BULK) {
        storage
            .push_bulk((first..first + BULK as u64).collect())
            .await?;
    }
    let worker = tokio::spawn(worker.run_until(async {
        stopped.await;
        Ok::<_, std::io::Error>(())
    }));
    tally
        .wait(APALIS_JOBS, async || {
            Ok(server.run::<usize>(&["SCARD", &done]) == APALIS_JOBS)
        })
        .await?;
    let sample = meter.stop(APALIS_JOBS);
    stop.cancel();
    worker.await??;
    Ok(sample)
}
