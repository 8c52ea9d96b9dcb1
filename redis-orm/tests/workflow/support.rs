//! Jobs whose behaviour each test writes as a closure, and workers that run in the background.

use std::collections::HashMap;
use std::pin::Pin;
use std::sync::{Arc, Mutex};

use redis_orm::prelude::*;
use redis_orm::{Result, StateOf};
use testkit::{Bed, Server, eventually, within};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

pub type Pending<'a> = Pin<Box<dyn Future<Output = JobResult<u64>> + Send + 'a>>;
type Behaviour = Arc<dyn for<'a> Fn(&'a JobContext, u64) -> Pending<'a> + Send + Sync>;

/// An attempt's run, name and number.
type Began = (RunId, &'static str, u64);

/// A worker's state: what each named job does, and a log of the attempts that began.
#[derive(Clone, Default)]
pub struct Stage {
    behaviours: Arc<Mutex<HashMap<&'static str, Behaviour>>>,
    log: Arc<Mutex<Vec<Began>>>,
}

impl Stage {
    pub fn on(
        &self,
        name: &'static str,
        behaviour: impl for<'a> Fn(&'a JobContext, u64) -> Pending<'a> + Send + Sync + 'static,
    ) {
        self.behaviours
            .lock()
            .unwrap()
            .insert(name, Arc::new(behaviour));
    }

    pub fn fail(&self, name: &'static str) {
        self.on(name, move |_, _| {
            Box::pin(async move { anyhow::bail!("{name} broke") })
        });
    }

    pub fn mend(&self, name: &'static str) {
        self.behaviours.lock().unwrap().remove(name);
    }

    /// Makes the job wait until the gate is opened, or fail once it is cancelled.
    pub fn gate(&self, name: &'static str) -> Gate {
        let (open, opened) = tokio::sync::watch::channel(false);
        self.on(name, move |cx, value| {
            let mut opened = opened.clone();
            Box::pin(async move {
                tokio::select! {
                    _ = opened.wait_for(|open| *open) => Ok(value),
                    () = cx.cancelled() => anyhow::bail!("{name} was cancelled"),
                }
            })
        });
        Gate(open)
    }

    pub fn log(&self) -> Vec<Began> {
        self.log.lock().unwrap().clone()
    }

    pub fn names(&self) -> Vec<&'static str> {
        self.log().into_iter().map(|(_, name, _)| name).collect()
    }

    /// The number of each attempt that began, in order.
    pub fn numbers(&self) -> Vec<u64> {
        self.log().into_iter().map(|(_, _, n)| n).collect()
    }

    pub fn count(&self, name: &str) -> usize {
        self.log
            .lock()
            .unwrap()
            .iter()
            .filter(|entry| entry.1 == name)
            .count()
    }

    pub async fn began(&self, name: &str, times: usize) {
        eventually(&format!("{name} began {times} times"), async || {
            self.count(name) >= times
        })
        .await;
    }

    pub fn worker<W: Workflow>(&self, db: &Db) -> Worker
    where
        Self: StateOf<W>,
    {
        Worker::new(db).register::<W>(self.clone())
    }

    /// Runs every job there is, with no delays.
    pub async fn drain<W: Workflow>(&self, db: &Db)
    where
        Self: StateOf<W>,
    {
        drain(self.worker::<W>(db).concurrency(100).skip_delays()).await;
    }
}

pub struct Gate(tokio::sync::watch::Sender<bool>);

impl Gate {
    pub fn open(&self) {
        self.0.send_replace(true);
    }
}

#[derive(Debug, thiserror::Error)]
#[error("order {0} is invalid")]
pub struct Recoverable(pub u64);

/// Gives its number back, unless [`Stage::on`] says otherwise for its name.
pub struct Act(pub Stage, pub &'static str, pub u64);

impl Job for Act {
    type Output = u64;

    async fn perform(self, cx: &JobContext) -> JobResult<u64> {
        let Self(stage, name, value) = self;
        stage.log.lock().unwrap().push((cx.run_id(), name, value));
        let behaviour = stage.behaviours.lock().unwrap().get(name).cloned();
        match behaviour {
            Some(behaviour) => behaviour(cx, value).await,
            None => Ok(value),
        }
    }

    fn recoverable(error: &JobError) -> bool {
        error.is::<Recoverable>()
    }
}

workflow! {
    pub One(n: u64) with s: Stage;
    run Act(s.clone(), "only", n) as only;
}

workflow! {
    pub Diamond(n: u64) with s: Stage;
    link User(n);
    run Act(s.clone(), "left", n + 1) as left;
    run Act(s.clone(), "right", n + 2) as right;
    run Act(s.clone(), "join", left * right) as join after [left, right];
    run Act(s.clone(), "last", join + n) as last after join;
    on failure run Act(s.clone(), "alarm", n) as alarm;
    finally run Act(s.clone(), "tidy", n) as tidy;
}

workflow! {
    pub Fan(width: u64) with s: Stage;
    #[job(retries = 1)]
    run Act(s.clone(), "item", n) as items for n in 0..width;
    run Act(s.clone(), "sum", items.iter().sum()) as sum after items;
}

pub async fn drain(worker: Worker) {
    within("the worker is idle", worker.run_until_idle())
        .await
        .unwrap();
}

/// A worker in the background.
pub struct Serving(oneshot::Sender<()>, JoinHandle<Result<()>>);

pub fn serve(worker: Worker) -> Serving {
    let (stop, stopped) = oneshot::channel();
    Serving(stop, tokio::spawn(worker.run_until(stopped)))
}

impl Serving {
    pub async fn shut_down(self) {
        let _ = self.0.send(());
        within("the worker shuts down", self.1)
            .await
            .unwrap()
            .unwrap();
    }
}

pub async fn end<W>(run: &Run<W>) -> Monitor {
    within("the run ends", run.wait()).await.unwrap()
}

pub async fn finished<W>(run: &Run<W>) -> Monitor {
    let monitor = end(run).await;
    assert_eq!(monitor.status, RunStatus::Finished, "{monitor}");
    monitor
}

pub fn states(monitor: &Monitor) -> Vec<JobState> {
    monitor.jobs.iter().map(|job| job.state).collect()
}

/// The last error of a job.
pub fn error_of<'a>(monitor: &'a Monitor, job: &str) -> &'a str {
    &monitor
        .job(job)
        .unwrap()
        .errors
        .last()
        .expect("the job has an error")
        .message
}

/// Every key but those that hold the workflows' definitions, the list of workers and the counts of jobs.
pub fn data_keys(bed: &Bed) -> Vec<String> {
    let mut keys = bed.keys();
    keys.retain(|key| {
        !key.ends_with('}') && !key.contains("}:workers") && !key.contains(":throughput:")
    });
    keys
}

/// Waits until this many runs have finished, through any outage.
pub async fn finished_runs(db: &Db, runs: u64) {
    let finished = db.workflows().runs().status(RunStatus::Finished);
    eventually("every run finishes", async || {
        finished.count().await.is_ok_and(|count| count == runs)
    })
    .await;
}

/// A `Db` whose runs all share their lanes, and so their script calls.
pub async fn one_partition(server: &Server) -> Db {
    server.builder().run_partitions(1).connect().await.unwrap()
}
