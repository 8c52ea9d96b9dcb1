//! What a worker reports through the `metrics` crate.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Instant;

use metrics::{Histogram, Label, counter, gauge, histogram};

use super::around::{JobInfo, NextJob, Performed};
use super::call::Report;
use super::registry::Registered;
use super::settings::Settings;
use crate::Result;
use crate::workflow::define::JobResult;
use crate::workflow::store::{Store, Verdict};
use crate::workflow::types::{QueueDepth, WorkflowGraph};

/// Every worker measures, so it reads no more of a lane than this, however long that is.
const ENTRIES_READ: u64 = 256;

/// By the names of the workflow and the queue.
type Depths = BTreeMap<(String, String), QueueDepth>;

fn job_labels(graph: &WorkflowGraph, position: usize) -> Vec<Label> {
    let job = &graph.jobs[position];
    vec![
        Label::new("workflow", graph.name.clone()),
        Label::new("job", job.name.clone()),
        Label::new("queue", job.queue.clone()),
    ]
}

/// Counts an attempt that has ended.
pub(super) fn count(report: &Report) {
    let outcome = match report.result.verdict {
        Verdict::Succeeded(_) => "succeeded",
        Verdict::Failed(_) => "failed",
        Verdict::Retry(..) => "retried",
        // With no delay the task is only handed back, as every statement that waits is.
        Verdict::Later(1.., _) => "deferred",
        Verdict::Skipped => "skipped",
        _ => return,
    };
    let mut labels = job_labels(&report.graph.definition.graph, report.result.task.position);
    labels.push(Label::new("outcome", outcome));
    counter!("redis_orm_jobs_total", labels).increment(1);
}

/// Records its age when it is dropped, so that a job that times out is timed too.
struct Timer(Histogram, Instant);

impl Drop for Timer {
    fn drop(&mut self) {
        self.0.record(self.1.elapsed());
    }
}

/// The hook that times a job.
pub(super) async fn timed(job: JobInfo, next: NextJob) -> JobResult<Performed> {
    let labels = job_labels(&job.claim.graph.definition.graph, job.claim.task.position);
    histogram!("redis_orm_job_wait_seconds", labels.clone()).record(job.waited());
    let _timer = Timer(
        histogram!("redis_orm_job_run_seconds", labels),
        Instant::now(),
    );
    next.run().await
}

/// Sets the gauges of the queues of these workflows, for as long as it is polled.
pub(super) async fn measure_queues(
    store: &Store,
    workflows: Vec<Arc<Registered>>,
    settings: Settings,
) -> Infallible {
    let mut depths = Depths::new();
    for graph in workflows
        .iter()
        .map(|workflow| &workflow.definition().graph)
    {
        let queues = graph
            .jobs
            .iter()
            .map(|job| (graph.name.clone(), job.queue.clone()));
        depths.extend(queues.map(|queue| (queue, QueueDepth::default())));
    }
    loop {
        tokio::time::sleep(settings.measuring_interval).await;
        // A queue that has been seen keeps its gauges, which go back to zero.
        depths
            .values_mut()
            .for_each(|depth| *depth = QueueDepth::default());
        match measure(store, settings.with_scopes, &mut depths).await {
            Ok(()) => depths.iter().for_each(set_gauges),
            Err(error) => tracing::debug!(%error, "worker cannot measure its queues"),
        }
    }
}

/// Adds to `depths` the jobs of the workflows that it has.
async fn measure(store: &Store, with_scopes: bool, depths: &mut Depths) -> Result<()> {
    let mut shares = Vec::from_iter(
        store
            .partitions()
            .map(|partition| (store.clone(), partition)),
    );
    for partition in store.all_partitions().filter(|_| with_scopes) {
        let paths = store.scopes_with_tasks(partition).await?;
        shares.extend(paths.iter().map(|path| (store.nested(path), partition)));
    }
    for (store, partition) in shares {
        let is_wanted = |name: &str| depths.keys().any(|(workflow, _)| workflow == name);
        for (_, depth) in store.depths_of(partition, is_wanted, ENTRIES_READ).await? {
            let queue = (depth.workflow.clone(), depth.queue.clone());
            depths.entry(queue).or_default().add(&depth);
        }
    }
    Ok(())
}

fn set_gauges(((workflow, queue), depth): (&(String, String), &QueueDepth)) {
    let labels = [
        Label::new("workflow", workflow.clone()),
        Label::new("queue", queue.clone()),
    ];
    for (state, jobs) in [
        ("ready", depth.ready),
        ("delayed", depth.delayed),
        ("limited", depth.limited),
    ] {
        let labels = [&labels[..], &[Label::new("state", state)]].concat();
        gauge!("redis_orm_queue_jobs", labels).set(jobs as f64);
    }
    gauge!("redis_orm_queue_age_seconds", labels.to_vec())
        .set(depth.oldest_ms.unwrap_or(0) as f64 / 1000.0);
}
