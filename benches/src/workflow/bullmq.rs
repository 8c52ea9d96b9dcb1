//! The official Rust BullMQ.

use anyhow::{Result, bail, ensure};
use bullmq::options::RedisConnectionOptions;
use bullmq::{
    BulkJob, FlowJob, FlowProducer, FlowProducerOptions, Job, Queue, QueueEvent, QueueEvents,
    QueueEventsOptions, QueueOptions, Worker, WorkerOptions,
};
use testkit::{Server, within};

use super::{CONCURRENCY, JOBS, Tally};
use crate::harness::{Meter, Sample};

const QUEUE: &str = "bench";

/// The jobs in one `add_bulk`.
const BULK: usize = 1000;

struct Rig {
    connection: RedisConnectionOptions,
    queue: Queue,
    flows: FlowProducer,
    worker: Worker,
    tally: Tally,
}

impl Rig {
    async fn new(server: &Server) -> Result<Self> {
        server.run::<()>(&["FLUSHALL", "SYNC"]);
        let connection = RedisConnectionOptions {
            url: server.url(),
            ..Default::default()
        };
        let tally = Tally::new();
        let counting = tally.clone();
        let work = move |job: Job, _| {
            let doubled = counting.double(job.data().as_u64().unwrap_or_default());
            async move { Ok(doubled.into()) }
        };
        let queue = QueueOptions {
            connection: connection.clone(),
            ..Default::default()
        };
        let flows = FlowProducerOptions {
            connection: connection.clone(),
            prefix: None,
        };
        let worker = WorkerOptions {
            connection: connection.clone(),
            concurrency: CONCURRENCY,
            ..Default::default()
        };
        Ok(Self {
            connection,
            queue: Queue::with_options(QUEUE, queue).await?,
            flows: FlowProducer::with_options(flows).await?,
            worker: Worker::with_options(QUEUE, work, worker).await?,
            tally,
        })
    }

    async fn all_done(&self, jobs: usize) -> Result<()> {
        let recorded = async || Ok(self.queue.get_completed_count().await? == jobs as u64);
        self.tally.wait(jobs, recorded).await
    }

    async fn close(self) -> Result<()> {
        for job in self.queue.get_completed(0, 99).await? {
            let expected = job.data().as_u64().map(|n| (n * 2).to_string());
            ensure!(
                expected.as_deref() == Some(job.returnvalue()),
                "a wrong result"
            );
        }
        Ok(self.worker.close(5000).await?)
    }
}

/// A flow is a tree whose children run first.
fn flow(n: usize) -> Result<FlowJob> {
    let job = |name| FlowJob::new(name, QUEUE, n);
    Ok(job("last")?.add_child(
        job("join")?
            .add_child(job("left")?)
            .add_child(job("right")?),
    ))
}

pub async fn single(server: &Server) -> Result<Sample> {
    let rig = Rig::new(server).await?;
    let meter = Meter::start(server);
    for first in (0..JOBS).step_by(BULK) {
        let jobs = (first..first + BULK).map(|n| BulkJob::new("last", n));
        rig.queue.add_bulk(jobs.collect()).await?;
    }
    rig.all_done(JOBS).await?;
    let sample = meter.stop(JOBS);
    rig.close().await?;
    Ok(sample)
}

pub async fn graph(server: &Server) -> Result<Sample> {
    let rig = Rig::new(server).await?;
    let meter = Meter::start(server);
    for first in (0..JOBS / 4).step_by(BULK / 4) {
        let flows = (first..first + BULK / 4).map(flow);
        rig.flows.add_bulk(flows.collect::<Result<_>>()?).await?;
    }
    rig.all_done(JOBS).await?;
    let sample = meter.stop(JOBS);
    rig.close().await?;
    Ok(sample)
}

/// One flow at a time, each until the queue's event stream says that its root has completed.
pub async fn latency(server: &Server, runs: usize) -> Result<Sample> {
    let rig = Rig::new(server).await?;
    let options = QueueEventsOptions {
        connection: rig.connection.clone(),
        last_event_id: Some("0".to_owned()),
        ..Default::default()
    };
    let events = QueueEvents::with_options(QUEUE, options).await?;
    let meter = Meter::start(server);
    for n in 0..runs {
        let root = rig.flows.add(flow(n)?).await?.job;
        loop {
            match within("an event", events.next_event())
                .await
                .map(|entry| entry.event)
            {
                Some(QueueEvent::Completed { job_id, .. }) if job_id == root.id() => break,
                Some(_) => {}
                None => bail!("the event stream ended"),
            }
        }
    }
    let sample = meter.stop(runs);
    events.close().await;
    rig.close().await?;
    Ok(sample)
}
