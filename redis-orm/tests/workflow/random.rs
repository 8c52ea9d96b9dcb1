//! Random graphs with limits and priorities, under random failures, stops and worker deaths.
//!
//! A graph that is made at run time cannot come from `workflow!`, so this one implements the traits
//! that the macro does.

use std::sync::LazyLock;
use std::time::Duration;

use redis_orm::__private::Equality;
use redis_orm::__private::workflow::{
    Arguments, Declaration, InputWriter, NoState, Runnable, Values, Work,
};
use redis_orm::prelude::*;
use redis_orm::redis::{self, AsyncCommands};
use redis_orm::{GraphJob, JobKind, JobOutput, Result, StateOf};
use testkit::{Bed, Child, eventually};

use crate::crashes::LEASE;
use crate::support::*;

const ITEMS: u64 = 5;
const SIZES: [usize; 4] = [7, 20, 110, 500];

/// The graph of `JOBS` jobs that `JOBS`, as a seed, gives.
struct Random<const JOBS: usize>;

workflow! {
    TwoAtOnce with s: Stage;
    #[job(limit(concurrent = 2))]
    run Act(s.clone(), "only", 0);
}

fn random_graph(jobs: usize) -> Declaration {
    let mut rng = fastrand::Rng::with_seed(jobs as u64);
    let job = |position: usize| {
        let mut job = One::graph().jobs[0].clone();
        job.name = format!("j{position}");
        job.kind = [
            JobKind::Single,
            JobKind::Single,
            JobKind::Conditional,
            JobKind::FanOut,
        ][rng.usize(..4)];
        job.after = (0..position)
            .filter(|_| rng.usize(..position + 2) < 2)
            .collect();
        job.queue = format!("q{}", rng.u8(..2));
        job.delay_ms = rng.u64(..10).saturating_sub(7);
        (job.retries, job.backoff_ms) = (1, 1);
        (job.allow_failure, job.uses_inputs) = (rng.u8(..5) == 0, false);
        job.limit = position
            .is_multiple_of(4)
            .then(|| TwoAtOnce::graph().jobs[0].limit.clone().unwrap());
        job
    };
    let mut graph = One::graph().clone();
    (graph.name, graph.inputs) = (format!("Random{jobs}"), Vec::new());
    graph.jobs = (0..jobs).map(job).collect();
    Declaration::new(graph, Vec::new(), false)
}

impl<const JOBS: usize> Workflow for Random<JOBS> {
    type Output = ();

    const OUTPUT: JobOutput<Self, ()> = JobOutput::NONE;

    fn __declaration() -> &'static Declaration {
        static GRAPHS: LazyLock<[Declaration; 4]> = LazyLock::new(|| SIZES.map(random_graph));
        &GRAPHS[SIZES.binary_search(&JOBS).unwrap()]
    }

    fn __write(&self, _: &mut InputWriter<'_>) -> Result<()> {
        Ok(())
    }

    fn __read(_: &Values) -> Result<Self> {
        Ok(Self)
    }
}

/// The key of the list in which attempts note themselves, and how many in a hundred fail.
#[derive(Clone)]
struct Journal(String, u64);

impl<const JOBS: usize> StateOf<Random<JOBS>> for Journal {
    fn __build<'a>(&'a self, job: usize, arguments: &Arguments<'a>) -> JobResult<Work<'a>> {
        let note = || Note(self.clone()).work(&NoState, Equality::UNKNOWN, arguments);
        match Random::<JOBS>::graph().jobs[job].kind {
            JobKind::Conditional => arguments.when(job.is_multiple_of(2), note),
            JobKind::FanOut => arguments.each(
                |equality| arguments.items(0..ITEMS, equality),
                |_| note(),
                |_| Equality::UNKNOWN,
            ),
            _ => note(),
        }
    }
}

/// Appends its key to the journal, and gives its line number.
struct Note(Journal);

impl Job for Note {
    type Output = usize;

    async fn perform(self, cx: &JobContext) -> JobResult<usize> {
        let Journal(key, failures) = self.0;
        let length: usize = cx
            .db()
            .connection()
            .rpush(key, cx.idempotency_key())
            .await?;
        let mut rng = fastrand::Rng::with_seed(length as u64);
        tokio::time::sleep(Duration::from_millis(rng.u64(..3))).await;
        anyhow::ensure!(rng.u64(..100) >= failures, "bad luck");
        Ok(length - 1)
    }
}

fn worker(db: &Db, journal: &Journal) -> Worker {
    let worker = Worker::new(db).register::<Random<7>>(journal.clone());
    worker
        .register::<Random<20>>(journal.clone())
        .register::<Random<110>>(journal.clone())
}

/// Checks one finished run against the journal, and gives the number of its attempts.
async fn check(run: &Run, journal: &[String]) -> usize {
    let (monitor, graph) = (finished(run).await, run.graph());
    let lines = |job: &GraphJob| -> Vec<usize> {
        let key = format!("{}:{}", run.id(), job.name);
        let own = |line: &String| {
            line.strip_prefix(&key)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with(':'))
        };
        (0..journal.len())
            .filter(|&line| own(&journal[line]))
            .collect()
    };
    let lines: Vec<_> = graph.jobs.iter().map(lines).collect();
    for (position, job) in graph.jobs.iter().enumerate() {
        let seen = &monitor.jobs[position];
        let output = run.output_json(&job.name).await.unwrap();
        let output = output.as_ref().map_or("null", |json| json.get());
        let recorded: Vec<Option<usize>> = match job.kind {
            JobKind::FanOut => serde_json::from_str(output).unwrap(),
            _ => vec![serde_json::from_str(output).unwrap()],
        };
        if job.kind == JobKind::FanOut {
            assert_eq!(
                (seen.processed, recorded.len() as u64),
                (ITEMS, ITEMS),
                "{monitor}"
            );
        }
        assert!(
            seen.ended_at.is_some() && (seen.state != JobState::Failed || job.allow_failure),
            "{monitor}"
        );
        assert!(
            recorded
                .iter()
                .flatten()
                .all(|line| lines[position].contains(line))
        );
        for (_, child) in graph.edges().filter(|(from, _)| *from == position) {
            // No attempt of the child came before the attempts whose results were recorded.
            let first = lines[child].first().copied().unwrap_or(usize::MAX);
            assert!(
                recorded.iter().flatten().all(|&line| line < first),
                "{} before its parent",
                graph.jobs[child].name
            );
            assert!(monitor.jobs[child].started_at >= seen.ended_at);
        }
    }
    lines.iter().map(Vec::len).sum()
}

#[tokio::test]
async fn w2_each_job_of_a_large_random_graph_runs_once_after_its_parents() {
    runs_each_job_once::<110>().await;
    runs_each_job_once::<500>().await;
}

async fn runs_each_job_once<const JOBS: usize>() {
    let bed = Bed::new().await;
    let journal = Journal(format!("{}:journal", bed.prefix), 0);
    let id = bed.db.start(Random::<JOBS>).await.unwrap().id();
    drain(Worker::new(&bed.db).register::<Random<JOBS>>(journal.clone())).await;
    let mut lines: Vec<String> = bed.db.connection().lrange(&journal.0, 0, -1).await.unwrap();
    let attempts = check(&bed.db.workflows().run(id).await.unwrap(), &lines).await;
    lines.sort();
    lines.dedup();
    assert!(attempts > JOBS && attempts == lines.len());
}

#[tokio::test]
async fn every_run_ends_in_order_under_failures_stops_and_deaths_and_leaves_nothing() {
    if let Some(args) = Child::role() {
        let worker = worker(
            &testkit::connect(&args[0]).await,
            &Journal(args[1].clone(), 20),
        );
        worker
            .lease(LEASE)
            .concurrency(8)
            .run_until(std::future::pending::<()>())
            .await
            .unwrap();
    }
    let bed = Bed::new().await;
    let (db, journal) = (&bed.db, Journal(format!("{}:journal", bed.prefix), 0));
    let mut ids = Vec::new();
    for priority in -1..3 {
        ids.push(db.start(Random::<7>).await.unwrap().id());
        ids.push(
            db.start(Random::<20>)
                .priority(priority)
                .await
                .unwrap()
                .id(),
        );
        ids.push(db.start(Random::<110>).await.unwrap().id());
    }
    let runs = ids
        .iter()
        .map(|id| async move { db.workflows().run(id).await.unwrap() });
    let runs = futures_util::future::join_all(runs).await;
    let spawn = || Child::spawn(&[&bed.address(), &journal.0]);
    let (mut children, mut rng) = ([spawn(), spawn()], fastrand::Rng::with_seed(5));
    let (mut kills, mut next_kill) = (0, 50);
    eventually("every run finishes", async || {
        let lines: usize = db.connection().llen(&journal.0).await.unwrap();
        if lines >= next_kill {
            children[rng.usize(..2)] = spawn();
            runs[rng.usize(..runs.len())].stop().await.unwrap();
            (kills, next_kill) = (kills + 1, lines + rng.usize(50..200));
        }
        let mut unfinished = 0;
        for run in &runs {
            match run.status().await.unwrap() {
                RunStatus::Finished => continue,
                RunStatus::Running => {}
                _ => run.resume().await.unwrap(),
            }
            unfinished += 1;
        }
        unfinished == 0
    })
    .await;
    assert!(kills >= 3);

    let lines: Vec<String> = db.connection().lrange(&journal.0, 0, -1).await.unwrap();
    for run in &runs {
        check(run, &lines).await;
        run.delete().await.unwrap();
    }
    redis::cmd("DEL")
        .arg(&journal.0)
        .exec_async(&mut db.connection())
        .await
        .unwrap();
    eventually("every key is gone", async || data_keys(&bed).is_empty()).await;
}
