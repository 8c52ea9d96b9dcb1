//! `wait` and `sleep`.

use std::time::{Duration, SystemTime};

use redis_orm::Error;
use redis_orm::prelude::*;
use serde::{Deserialize, Serialize};
use testkit::{Bed, Server, eventually};

use crate::support::*;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Approval {
    amount: u64,
}

const HOUR: Duration = Duration::from_secs(3600);

workflow! {
    pub Patient with s: Stage;
    run Act(s.clone(), "ask", 0) as ask;
    wait Approval as answer after ask;
    run Act(s.clone(), "pay", answer.amount) as pay after answer;
}

workflow! {
    pub Hasty(patience: Duration) with s: Stage;
    wait Approval as answer timeout patience;
    run Act(s.clone(), "pay", answer.map_or(0, |answer| answer.amount)) as pay after answer;
}

fn refusal(result: redis_orm::Result<()>) -> String {
    match result {
        Err(Error::Refused { reason, .. }) => reason,
        other => panic!("{other:?}"),
    }
}

async fn awaits<W>(run: &Run<W>) -> Monitor {
    let is_awaiting = async || states(&run.monitor().await.unwrap()).contains(&JobState::Awaiting);
    eventually("it awaits its signal", is_awaiting).await;
    run.monitor().await.unwrap()
}

#[tokio::test]
async fn a_run_waits_for_its_signal_in_no_worker_and_the_first_one_counts() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let run = bed.db.start(Patient).await.unwrap();
    stage.drain::<Patient>(&bed.db).await;
    let monitor = run.monitor().await.unwrap();
    assert_eq!(
        states(&monitor),
        [JobState::Succeeded, JobState::Awaiting, JobState::Waiting]
    );
    assert_eq!(
        monitor.waiting_for.unwrap(),
        "the signal `answer` of type `Approval`"
    );
    assert!(
        !bed.keys()
            .iter()
            .any(|key| key.contains(":lane") || key.contains(":claims"))
    );

    run.signal(Patient::ANSWER, Approval { amount: 7 })
        .await
        .unwrap();
    let second = run.signal(Patient::ANSWER, Approval { amount: 8 }).await;
    assert!(refusal(second).contains("has had its signal"));
    stage.drain::<Patient>(&bed.db).await;
    assert_eq!(finished(&run).await.job("answer").unwrap().attempts, 1);
    assert_eq!(run.output(Patient::PAY).await.unwrap(), Some(7));
    assert_eq!(
        run.output(Patient::ANSWER).await.unwrap(),
        Some(Approval { amount: 7 })
    );
}

#[tokio::test]
async fn a_signal_that_comes_early_is_kept() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let run = bed.db.prepare(Patient).await.unwrap();
    run.signal(Patient::ANSWER, Approval { amount: 3 })
        .await
        .unwrap();
    run.start().await.unwrap();
    stage.drain::<Patient>(&bed.db).await;
    assert_eq!(run.output(Patient::PAY).await.unwrap(), Some(3));
}

#[tokio::test]
async fn a_worker_that_runs_until_idle_waits_for_a_time_out_even_in_a_nested_scope() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let patience = Duration::from_millis(150);
    for db in [bed.db.clone(), bed.db.scope("a")] {
        let run = db.start(Hasty { patience }).await.unwrap();
        drain(stage.worker::<Hasty>(&bed.db).with_scopes().skip_delays()).await;
        let monitor = run.monitor().await.unwrap();
        assert_eq!(states(&monitor), [JobState::TimedOut, JobState::Succeeded]);
        assert!(monitor.ended_at >= monitor.started_at.map(|started| started + patience));
        assert_eq!(run.output(Hasty::ANSWER).await.unwrap(), Some(None));
        let late = run.signal(Hasty::ANSWER, Approval { amount: 1 }).await;
        assert!(refusal(late).contains("timed out"));
    }
}

#[tokio::test]
async fn a_signal_after_the_deadline_is_refused_though_no_worker_has_seen_that() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let patience = Duration::from_millis(1500);
    let run = bed.db.start(Hasty { patience }).await.unwrap();
    let worker = serve(stage.worker::<Hasty>(&bed.db));
    eventually("it is reached", async || {
        run.monitor().await.unwrap().jobs[0].started_at.is_some()
    })
    .await;
    eventually("it has a deadline", async || {
        run.monitor().await.unwrap().jobs[0].state != JobState::Running
    })
    .await;
    worker.shut_down().await;
    tokio::time::sleep(patience).await;
    let late = run.signal(Hasty::ANSWER, Approval { amount: 1 }).await;
    assert!(refusal(late).contains("timed out"));
}

#[tokio::test(flavor = "multi_thread")]
async fn exactly_one_of_signal_and_time_out_wins() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let workers = [(); 2].map(|()| serve(stage.worker::<Hasty>(&bed.db).concurrency(50)));
    // The signals come from before the wait is reached until after it has timed out.
    let race = async |n: u64| {
        let patience = Duration::from_millis(20);
        let run = bed.db.start(Hasty { patience }).await.unwrap();
        match n % 3 {
            0 => {}
            1 => {
                eventually("it is claimed", async || {
                    run.monitor().await.unwrap().jobs[0].started_at.is_some()
                })
                .await
            }
            _ => drop(end(&run).await),
        }
        tokio::time::sleep(Duration::from_millis(n % 30)).await;
        let counted = run
            .signal(Hasty::ANSWER, Approval { amount: 9 })
            .await
            .is_ok();
        finished(&run).await;
        assert_eq!(
            run.output(Hasty::PAY).await.unwrap(),
            Some(if counted { 9 } else { 0 })
        );
        counted
    };
    let mut outcomes = std::collections::BTreeSet::new();
    eventually("each has won", async || {
        outcomes.extend(futures_util::future::join_all((0..60).map(&race)).await);
        outcomes.len() == 2
    })
    .await;
    for worker in workers {
        worker.shut_down().await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_signal_that_races_a_stop_counts_after_the_resume_or_is_refused() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let worker = serve(stage.worker::<Hasty>(&bed.db).concurrency(50));
    let race = async |n: u64| {
        let run = bed.db.start(Hasty { patience: HOUR }).await.unwrap();
        if n.is_multiple_of(2) {
            awaits(&run).await;
        }
        let signal = run.signal(Hasty::ANSWER, Approval { amount: 1 });
        let (sent, stopped) = match n % 4 < 2 {
            true => tokio::join!(biased; signal, run.stop()),
            false => {
                let (stopped, sent) = tokio::join!(biased; run.stop(), signal);
                (sent, stopped)
            }
        };
        stopped.unwrap();
        let _ = run.resume().await;
        if sent.is_err() {
            assert!(refusal(sent).contains("the run has ended"));
            awaits(&run).await;
            run.signal(Hasty::ANSWER, Approval { amount: 1 })
                .await
                .unwrap();
        }
        finished(&run).await;
        assert_eq!(run.output(Hasty::PAY).await.unwrap(), Some(1));
        run.delete().await.unwrap();
    };
    futures_util::future::join_all((0..40).map(race)).await;
    worker.shut_down().await;
    assert_eq!(data_keys(&bed), [""; 0]);
}

#[tokio::test]
async fn a_wait_still_times_out_after_a_stop_and_a_resume() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let patience = Duration::from_secs(1);
    let run = bed.db.start(Hasty { patience }).await.unwrap();
    let worker = serve(stage.worker::<Hasty>(&bed.db));
    let has_begun = async || {
        !matches!(
            run.monitor().await.unwrap().jobs[0].state,
            JobState::Pending | JobState::Running
        )
    };
    eventually("it has begun", has_begun).await;
    run.stop().await.unwrap();
    let _unless_it_has_finished = run.resume().await;
    assert_eq!(finished(&run).await.jobs[0].state, JobState::TimedOut);
    worker.shut_down().await;
}

#[tokio::test]
async fn a_wait_survives_a_deploy() {
    workflow! {
        #[workflow(name = "Patient")]
        Redeployed with s: Stage;
        run Act(s.clone(), "audit", 0) as audit;
        run Act(s.clone(), "new pay", answer.amount * 2) as pay after answer;
        wait Approval as answer after [ask, audit];
        run Act(s.clone(), "ask", 0) as ask;
    }
    workflow! {
        #[workflow(name = "Patient")]
        Impatient with s: Stage;
        run Act(s.clone(), "ask", 0) as ask;
        wait Approval as answer after ask timeout "1ms";
        run Act(s.clone(), "pay", 0) as pay after answer;
    }
    let (bed, stage) = (Bed::new().await, Stage::default());
    let run = bed.db.start(Patient).await.unwrap();
    stage.drain::<Patient>(&bed.db).await;
    let new = bed.connect().await;
    let seen = new.run::<Redeployed>(run.id()).await.unwrap();
    seen.signal(Redeployed::ANSWER, Approval { amount: 4 })
        .await
        .unwrap();
    stage.drain::<Impatient>(&new).await;
    assert_eq!(run.status().await.unwrap(), RunStatus::Running);
    stage.drain::<Redeployed>(&new).await;
    assert_eq!(run.output(Patient::PAY).await.unwrap(), Some(8));
}

#[tokio::test]
async fn json_counts_only_once_it_is_read_and_blocks_no_valid_signal() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let runs = bed.db.start_many([Patient, Patient]).await.unwrap();
    let tools = bed.db.workflows();
    let untyped = tools.run(runs[0].id()).await.unwrap();
    untyped
        .signal_json("answer", r#"{"amount": "much"}"#)
        .await
        .unwrap();
    stage.drain::<Patient>(&bed.db).await;
    let monitor = awaits(&untyped).await;
    assert!(error_of(&monitor, "answer").contains("ignored: invalid type"));
    for json in ["[]", "\n{\"amount\": 5}\n", r#"{"amount": 6}"#] {
        untyped.signal_json("answer", json).await.unwrap();
    }
    runs[1].signal_json("answer", "null").await.unwrap();
    runs[1]
        .signal(Patient::ANSWER, Approval { amount: 2 })
        .await
        .unwrap();
    stage.drain::<Patient>(&bed.db).await;
    assert_eq!(runs[0].output(Patient::PAY).await.unwrap(), Some(5));
    assert_eq!(runs[1].output(Patient::PAY).await.unwrap(), Some(2));
}

#[tokio::test]
async fn a_signal_that_cannot_count_gives_its_reason_and_changes_nothing() {
    workflow! {
        Optional(asks: bool) with s: Stage;
        wait () as nod timeout "1h" if asks;
        wait f64 as size;
    }
    let (server, stage) = (Server::start(), Stage::default());
    let db = one_partition(&server).await;
    let run = db.start(Optional { asks: false }).await.unwrap();
    stage.drain::<Optional>(&db).await;
    assert_eq!(run.output(Optional::NOD).await.unwrap(), Some(None));
    let stored = || server.run::<Vec<u8>>(&["DUMP", &format!("orm:{{w:0}}:run:{}", run.id())]);
    let before = stored();
    assert!(refusal(run.signal(Optional::NOD, ()).await).contains("skipped"));
    let large = format!("\"{}\"", "x".repeat(1 << 20));
    assert!(matches!(
        run.signal(Optional::SIZE, f64::NAN).await,
        Err(Error::Encode { .. })
    ));
    assert!(matches!(
        run.signal_json("size", "{").await,
        Err(Error::Encode { .. })
    ));
    assert!(matches!(
        run.signal_json("size", &large).await,
        Err(Error::TooLarge { .. })
    ));
    assert!(matches!(
        run.signal_json("siz", "1").await,
        Err(Error::NotFound { .. })
    ));
    assert_eq!(stored(), before);

    run.signal_json(
        "size",
        &large[..600_000].replace('"', " ").replace('x', "1"),
    )
    .await
    .unwrap();
    assert!(
        refusal(run.signal_json("size", &"1".repeat(600_000)).await).contains("no worker has read")
    );
    run.stop().await.unwrap();
    assert!(refusal(run.signal(Optional::SIZE, 1.0).await).contains("the run has ended"));
    run.delete().await.unwrap();
    assert!(matches!(
        run.signal(Optional::SIZE, 1.0).await,
        Err(Error::NotFound { .. })
    ));
}

workflow! {
    Drowsy(nap: Duration, due: SystemTime) with s: Stage;
    sleep nap as first;
    sleep until due as second after first;
    sleep "1ms" as third after second;
    sleep (nap / 2) after third before last;
    run Act(s.clone(), "last", 0) as last;
}

#[tokio::test]
async fn a_sleep_lasts_its_time_and_spends_no_attempt() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let (nap, due) = (
        Duration::from_millis(100),
        SystemTime::now() + Duration::from_millis(400),
    );
    let run = bed.db.start(Drowsy { nap, due }).await.unwrap();
    drain(stage.worker::<Drowsy>(&bed.db)).await;
    let monitor = finished(&run).await;
    let ended = |job: &str| monitor.job(job).unwrap().ended_at.unwrap();
    assert!(ended("first") >= monitor.started_at.unwrap() + nap);
    assert!(ended("second") >= due && ended("sleep") >= ended("third") + nap / 2);
    assert!(monitor.jobs.iter().all(|job| job.attempts == 1));
}

#[tokio::test]
async fn the_monitor_names_a_sleep_and_skip_delays_skips_it() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let due = SystemTime::now() + HOUR;
    let run = bed.db.start(Drowsy { nap: HOUR, due }).await.unwrap();
    let worker = serve(stage.worker::<Drowsy>(&bed.db));
    eventually("it sleeps", async || {
        let reason = run.monitor().await.unwrap().waiting_for;
        reason.is_some_and(|reason| reason.starts_with("the sleep `first` to end at"))
    })
    .await;
    worker.shut_down().await;
    stage.drain::<Drowsy>(&bed.db).await;
    finished(&run).await;
    assert!(Drowsy::mermaid().contains("j0[\"sleep first\"]"));
}

#[tokio::test]
async fn a_statement_that_has_begun_is_not_evaluated_again() {
    fn once<T>(stage: &Stage, value: T) -> JobResult<T> {
        anyhow::ensure!(stage.count("only") == 0, "it was evaluated again");
        Ok(value)
    }
    workflow! {
        #[job(retries = 0)]
        Fickle with s: Stage;
        sleep (once(s, HOUR)?) as nap;
        wait u64 as answer if once(s, true)?;
        start One { n: once(s, 1)? } as child if s.count("only") == 0;
    }
    let (bed, stage) = (Bed::new().await, Stage::default());
    let run = bed.db.start(Fickle).await.unwrap();
    let worker = serve(stage.worker::<Fickle>(&bed.db));
    eventually("all three have begun", async || {
        let monitor = run.monitor().await.unwrap();
        let sleeps = monitor.jobs[0].due_at > Some(SystemTime::now() + HOUR / 2);
        sleeps && states(&monitor)[1..] == [JobState::Awaiting; 2]
    })
    .await;
    worker.shut_down().await;
    stage.drain::<One>(&bed.db).await;
    run.signal(Fickle::ANSWER, 3).await.unwrap();
    stage.drain::<Fickle>(&bed.db).await;
    assert_eq!(states(&finished(&run).await), [JobState::Succeeded; 3]);
}

#[tokio::test(flavor = "multi_thread")]
async fn waiting_runs_leave_a_worker_idle() {
    let (server, stage) = (Server::start(), Stage::default());
    let db = server.connect().await;
    let worker = serve(stage.worker::<Hasty>(&db).concurrency(100));
    db.start_many((0..500).map(|_| Hasty { patience: HOUR }))
        .await
        .unwrap();
    let all_wait =
        async || server.keys("*:claims").is_empty() && server.keys("*:lane:r*").is_empty();
    eventually("all are waiting", all_wait).await;
    let (before, began) = (server.sent("evalsha"), std::time::Instant::now());
    // Only the passing of time can show that nothing happens in it.
    tokio::time::sleep(Duration::from_secs(1)).await;
    let calls = server.sent("evalsha") - before;
    assert!(
        calls <= 20 * (1 + began.elapsed().as_secs() as usize),
        "{calls}"
    );
    worker.shut_down().await;
}
