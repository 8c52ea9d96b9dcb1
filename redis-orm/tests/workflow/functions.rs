//! `#[job]` on a function, and a workflow's `output`.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use redis_orm::prelude::*;
use testkit::{Bed, eventually};
use tokio::sync::Semaphore;

use crate::support::*;

const WEEK: Duration = Duration::from_secs(7 * 24 * 3600);

#[derive(Default)]
struct Mailer(Mutex<Vec<(String, u32)>>);

/// Fails its first attempt, and every attempt for "nobody".
#[job(queue = "mail", retries = 1, backoff(fixed = "2s"))]
async fn send_email(
    to: String,
    #[state] mailer: &Mailer,
    #[context] cx: &JobContext,
) -> JobResult<usize> {
    mailer.0.lock().unwrap().push((to.clone(), cx.attempt()));
    anyhow::ensure!(cx.attempt() > 1 && to != "nobody", "the server is busy");
    Ok(to.len())
}

#[job(name = "parse", ttl = "1h", failed_ttl = "2h", retries = 0)]
async fn parse_number(text: String) -> Result<u32, std::num::ParseIntError> {
    text.parse()
}

fn email(to: &str) -> SendEmail {
    SendEmail { to: to.to_owned() }
}

#[tokio::test]
async fn a_function_is_a_workflow_of_one_job_and_can_still_be_called() {
    let (bed, mailer) = (Bed::new().await, Arc::new(Mailer::default()));
    let run = bed.db.start(email("ada")).await.unwrap();
    assert_eq!(run.output(SendEmail::OUTPUT).await.unwrap(), None);
    let worker = Worker::new(&bed.db).register::<SendEmail>(mailer.clone());
    drain(worker.queues(["mail"]).skip_delays()).await;
    assert_eq!(run.output(SendEmail::OUTPUT).await.unwrap(), Some(3));
    assert_eq!(
        *mailer.0.lock().unwrap(),
        [("ada".to_owned(), 1), ("ada".to_owned(), 2)]
    );
    assert_eq!(run.input().await.unwrap().to, "ada");
    assert_eq!(parse_number("12".to_owned()).await, Ok(12));
}

#[tokio::test]
async fn its_finished_runs_are_kept_for_a_week_and_failed_ones_for_ever_unless_it_says_otherwise() {
    let bed = Bed::new().await;
    let sent = bed.db.start(email("ada")).await.unwrap();
    let unsent = bed.db.start(email("nobody")).await.unwrap();
    let text = "twelve".to_owned();
    let unparsed = bed.db.start(ParseNumber { text }).await.unwrap();
    let worker = Worker::new(&bed.db).register::<SendEmail>(Mailer::default());
    drain(worker.register::<ParseNumber>(()).skip_delays()).await;

    let kept = |monitor: &Monitor| {
        Some(
            monitor
                .expires_at?
                .duration_since(monitor.ended_at?)
                .unwrap(),
        )
    };
    assert_eq!(kept(&finished(&sent).await), Some(WEEK));
    let (unsent, unparsed) = (end(&unsent).await, end(&unparsed).await);
    assert_eq!((unsent.status, kept(&unsent)), (RunStatus::Failed, None));
    assert_eq!(kept(&unparsed), Some(Duration::from_secs(7200)));
    assert_eq!(
        error_of(&unparsed, "ParseNumber"),
        "invalid digit found in string"
    );
}

struct App {
    mailer: Arc<Mailer>,
}

impl AsRef<Mailer> for App {
    fn as_ref(&self) -> &Mailer {
        &self.mailer
    }
}

workflow! {
    #[job(queue = "slow", retries = 7, timeout = "9s")]
    Signup(to: Vec<String>) with app: App;
    run SendEmail { to } as sent for to in to;
    #[job(retries = 2)]
    run ParseNumber { text: format!("{}0", sent.iter().sum::<usize>()) } as total after sent;
    output total;
}

workflow! {
    Resend with mailer: Mailer;
    #[job(allow_failure)]
    run SendEmail { to: "nobody".into() };
    output SendEmail;
}

#[test]
fn in_a_graph_a_statement_s_options_come_first_then_the_function_s_then_the_header_s() {
    let jobs = Signup::graph().jobs.iter();
    let options = jobs.map(|job| {
        (
            &*job.queue,
            job.retries,
            job.backoff_ms,
            job.fixed_backoff,
            job.timeout_ms,
        )
    });
    assert_eq!(
        Vec::from_iter(options),
        [
            ("mail", 1, 2000, true, Some(9000)),
            ("slow", 2, 1000, false, Some(9000))
        ]
    );
    assert_eq!(Signup::graph().ttl_ms, None);
}

async fn output_of<W: Workflow>(run: &Run<W>) -> Option<W::Output> {
    run.output(W::OUTPUT).await.unwrap()
}

#[tokio::test]
async fn in_a_graph_it_takes_the_state_or_a_part_of_it_and_its_output_may_be_the_workflow_s() {
    let (bed, mailer) = (Bed::new().await, Arc::new(Mailer::default()));
    let to = vec!["ada".to_owned(), "grace".to_owned()];
    let signup = bed.db.start(Signup { to }).await.unwrap();
    let resend = bed.db.start(Resend).await.unwrap();
    let worker = Worker::new(&bed.db).register::<Signup>(App {
        mailer: mailer.clone(),
    });
    drain(worker.register::<Resend>(Mailer::default()).skip_delays()).await;

    assert_eq!(output_of(&signup).await, Some(80));
    assert_eq!(mailer.0.lock().unwrap().len(), 4);
    let failure = output_of(&resend).await.unwrap().unwrap_err();
    assert_eq!(failure.message, "the server is busy");

    let stored = bed.db.workflows().list().await.unwrap();
    let outputs = stored
        .iter()
        .map(|workflow| (&*workflow.graph.name, workflow.graph.output));
    assert_eq!(
        Vec::from_iter(outputs),
        [("Resend", Some(0)), ("Signup", Some(1))]
    );
    assert!(Signup::mermaid().ends_with("j1 -.-> output([\"output\"])\n"));
}

#[tokio::test]
async fn a_workflow_with_no_output_gives_the_unit_once_it_has_finished() {
    let bed = Bed::new().await;
    let run = bed.db.start(One { n: 1 }).await.unwrap();
    assert_eq!((One::graph().output, output_of(&run).await), (None, None));
    Stage::default().drain::<One>(&bed.db).await;
    assert_eq!(output_of(&run).await, Some(()));
}

struct Hooks {
    began: AtomicUsize,
    may_end: Semaphore,
}

#[job(limit(key = customer, concurrent = 1))]
async fn webhook(customer: u64, #[state] hooks: &Hooks) -> JobResult<u64> {
    hooks.began.fetch_add(1, Ordering::SeqCst);
    drop(hooks.may_end.acquire().await?);
    Ok(customer)
}

workflow! {
    #[job(limit(key = group, concurrent = 5))]
    Inherits(n: u64, group: u64) with hooks: Arc<Hooks>;
    run Webhook { customer: n % 2 };
}

workflow! {
    Overrides(n: u64) with hooks: Arc<Hooks>;
    #[job(limit(concurrent = 3))]
    run Webhook { customer: n };
}

/// How many jobs of these runs begin while none may end.
async fn at_once<W: Workflow>(runs: impl Iterator<Item = W>) -> usize
where
    Arc<Hooks>: redis_orm::StateOf<W>,
{
    let bed = Bed::new().await;
    let hooks = Arc::new(Hooks {
        began: AtomicUsize::new(0),
        may_end: Semaphore::new(0),
    });
    let runs = bed.db.start_many(runs).await.unwrap();
    let serving = serve(Worker::new(&bed.db).register::<W>(hooks.clone()));
    let began = || hooks.began.load(Ordering::SeqCst);
    eventually("each job has begun or waits for its limit", async || {
        let queues = bed.db.workflows().queues().await.unwrap();
        began()
            + queues
                .iter()
                .map(|queue| queue.limited as usize)
                .sum::<usize>()
            == runs.len()
    })
    .await;
    let at_once = began();
    hooks.may_end.add_permits(runs.len());
    finished_runs(&bed.db, runs.len() as u64).await;
    serving.shut_down().await;
    at_once
}

#[tokio::test]
async fn its_limit_is_one_wherever_it_runs() {
    let bed = Bed::new().await;
    let hooks = Arc::new(Hooks {
        began: AtomicUsize::new(0),
        may_end: Semaphore::new(0),
    });
    bed.db.start(Webhook { customer: 1 }).await.unwrap();
    bed.db.start(Inherits { n: 1, group: 0 }).await.unwrap();
    let worker = Worker::new(&bed.db).register::<Webhook>(hooks.clone());
    let serving = serve(worker.register::<Inherits>(hooks.clone()));
    eventually("one waits for the other", async || {
        let queues = bed.db.workflows().queues().await.unwrap();
        queues.iter().any(|queue| queue.limited == 1) && hooks.began.load(Ordering::SeqCst) == 1
    })
    .await;
    hooks.may_end.add_permits(1);
    finished_runs(&bed.db, 2).await;
    serving.shut_down().await;
}

#[tokio::test]
async fn its_limit_holds_for_each_key_alone_and_in_a_graph_unless_the_statement_has_another() {
    assert_eq!(
        at_once((0..6).map(|n| Webhook { customer: n % 2 })).await,
        2
    );
    assert_eq!(at_once((0..6).map(|n| Inherits { n, group: n })).await, 2);
    assert_eq!(at_once((0..6).map(|n| Overrides { n })).await, 3);
}
