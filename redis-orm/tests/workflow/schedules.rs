//! When stored schedules fire.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use futures_util::future::{join_all, try_join_all};
use redis_orm::ScheduleInfo;
use redis_orm::prelude::*;
use testkit::{Bed, Proxy, Server, eventually};

use crate::support::*;

pub const HOUR: Duration = Duration::from_secs(3600);
const BRIEF: Duration = Duration::from_millis(40);

/// The scope, the label and the tick of a run.
type Entry = (Vec<String>, String, Option<SystemTime>);

#[derive(Debug, Default)]
pub struct Log(Mutex<Vec<Entry>>);

impl Log {
    pub fn note(&self, label: &str, cx: &JobContext) {
        self.0
            .lock()
            .unwrap()
            .push((cx.db().scope_path(), label.to_owned(), cx.scheduled_for()));
    }

    pub fn len(&self) -> usize {
        self.0.lock().unwrap().len()
    }

    /// The ticks of the runs with this label, sorted.
    pub fn ticks(&self, label: &str) -> Vec<SystemTime> {
        let log = self.0.lock().unwrap();
        let mut ticks = Vec::from_iter(
            log.iter()
                .filter(|entry| entry.1 == label)
                .filter_map(|entry| entry.2),
        );
        ticks.sort();
        ticks
    }

    pub async fn has(&self, label: &str, ticks: usize) {
        eventually(&format!("{label} has fired {ticks} times"), async || {
            self.ticks(label).len() >= ticks
        })
        .await;
    }
}

#[job]
#[derive(Debug)]
pub async fn digest(label: String, #[state] log: &Log, #[context] cx: &JobContext) -> JobResult {
    log.note(&label, cx);
    Ok(())
}

pub fn labelled(label: &str) -> Digest {
    Digest {
        label: label.to_owned(),
    }
}

pub fn worker(db: &Db, log: &Arc<Log>) -> Worker {
    Worker::new(db).register::<Digest>(log.clone())
}

/// Moves the stored times of the bed's schedules back, as if that long had passed with no worker.
pub fn pass_time(bed: &Bed, time: Duration) {
    let by = (-(time.as_millis() as i64)).to_string();
    for server in bed.servers() {
        for key in server.keys(&format!("{}:*:schedule:*", bed.prefix)) {
            server.run::<()>(&["HINCRBY", &key, "next", &by]);
            server.run::<()>(&["HINCRBY", &key, "floor", &by]);
        }
    }
}

/// Lets `time` pass for an hourly schedule. Storing it again, as at a start-up, also brings its lane up to date.
pub async fn hourly_after(bed: &Bed, time: Duration, inputs: impl Workflow) -> ScheduleInfo {
    pass_time(bed, time);
    bed.db.schedule("hourly", inputs).every(HOUR).await.unwrap()
}

#[tokio::test]
async fn each_tick_starts_one_run_among_several_workers_while_the_schedule_is_stored_again_and_again()
 {
    let (bed, log) = (Bed::new().await, Arc::default());
    let mut workers = Vec::new();
    for _ in 0..4 {
        workers.push(serve(worker(&bed.connect().await, &log)));
    }
    let store = || {
        bed.db
            .schedule("often", labelled("a"))
            .every(BRIEF)
            .overlap()
    };
    let first = store().await.unwrap().next_tick.unwrap();
    eventually("it has fired 25 times", async || {
        store().await.unwrap();
        log.len() >= 25
    })
    .await;
    bed.db.schedules().pause("often").await.unwrap();
    join_all(workers.into_iter().map(Serving::shut_down)).await;
    drain(worker(&bed.db, &log)).await;

    let ticks = log.ticks("a");
    assert!(
        ticks.is_sorted_by(|a, b| a < b),
        "a tick ran twice: {ticks:?}"
    );
    let is_in_phase = |tick: &SystemTime| {
        tick.duration_since(first)
            .unwrap()
            .as_millis()
            .is_multiple_of(BRIEF.as_millis())
    };
    assert!(ticks.iter().all(is_in_phase), "{ticks:?}");
    assert_eq!(
        bed.db.runs::<Digest>().count().await.unwrap(),
        ticks.len() as u64
    );
}

#[tokio::test]
async fn after_downtime_only_the_latest_missed_tick_runs() {
    let (bed, log) = (Bed::new().await, Arc::default());
    let first = hourly_after(&bed, Duration::ZERO, labelled("old"))
        .await
        .next_tick
        .unwrap();
    drain(worker(&bed.db, &log)).await;
    assert_eq!(log.len(), 0);

    hourly_after(&bed, HOUR * 100, labelled("new")).await;
    drain(worker(&bed.db, &log)).await;
    assert_eq!((log.len(), log.ticks("new")), (1, vec![first - HOUR]));
    let info = bed.db.schedules().get("hourly").await.unwrap();
    assert_eq!(
        (info.last_tick, info.next_tick),
        (Some(first - HOUR), Some(first))
    );
    let run = bed.db.run::<Digest>(info.last_run.unwrap()).await.unwrap();
    assert_eq!(run.input_json().await.unwrap().get(), r#"{"label":"new"}"#);
}

#[tokio::test]
async fn a_cron_schedule_fires_in_its_zone_and_after_a_year_of_downtime_once() {
    let (bed, log) = (Bed::new().await, Arc::default());
    let store = || {
        bed.db
            .schedule("daily", labelled("a"))
            .cron("0 12 * * *")
            .zone("Asia/Kathmandu")
    };
    let next = store().await.unwrap().next_tick.unwrap();
    assert_eq!(
        next.duration_since(UNIX_EPOCH).unwrap().as_secs() % 86_400,
        6 * 3600 + 15 * 60
    );
    pass_time(&bed, HOUR * 24 * 365);
    store().await.unwrap();
    drain(worker(&bed.db, &log)).await;
    assert_eq!(log.ticks("a"), [next - HOUR * 24]);
}

#[tokio::test]
async fn a_tick_is_skipped_while_the_last_run_has_not_ended_unless_runs_may_overlap() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let (gate, serving) = (
        stage.gate("only"),
        serve(stage.worker::<One>(&bed.db).concurrency(1000)),
    );
    let store = || bed.db.schedule("slow", One { n: 1 }).every(BRIEF);
    store().await.unwrap();
    eventually("three ticks are skipped", async || {
        bed.db.schedules().get("slow").await.unwrap().skipped >= 3
    })
    .await;
    assert_eq!(bed.db.runs::<One>().count().await.unwrap(), 1);

    let info = bed.db.schedules().get("slow").await.unwrap();
    assert!(
        info.error
            .unwrap()
            .contains(&info.last_run.unwrap().to_string())
    );
    store().overlap().await.unwrap();
    stage.began("only", 3).await;
    store().await.unwrap();
    let before = bed.db.runs::<One>().count().await.unwrap();
    gate.open();
    stage.began("only", before as usize + 2).await;
    serving.shut_down().await;
}

#[tokio::test]
async fn a_worker_with_scopes_fires_each_tenant_s_schedule_in_its_scope_until_that_is_cleared() {
    let (bed, log) = (Bed::new().await, Arc::default());
    let serving = serve(worker(&bed.db, &log).with_scopes());
    let (acme, nested) = (bed.db.scope("acme"), bed.db.scope("other").scope("eu"));
    for (db, label) in [(&acme, "acme"), (&nested, "other/eu")] {
        db.schedule("digest", labelled(label))
            .every(BRIEF)
            .await
            .unwrap();
        log.has(label, 2).await;
    }
    assert!(
        log.0
            .lock()
            .unwrap()
            .iter()
            .all(|(path, label, _)| path.join("/") == *label)
    );
    assert!(bed.db.schedules().list().await.unwrap().is_empty());

    acme.clear().await.unwrap();
    log.has("other/eu", log.ticks("other/eu").len() + 3).await;
    let left = Vec::from_iter(bed.keys().into_iter().filter(|key| key.contains("acme")));
    assert_eq!(left, [""; 0]);
    serving.shut_down().await;
}

/// Redis 7.2.0 to 7.2.4 write such a number with an exponent.
#[tokio::test]
async fn a_tick_whose_time_ends_in_many_zeros_is_stored_as_any_other() {
    const ROUND: u64 = 100_000_000;
    let (server, log) = (Server::start(), Arc::default());
    let db = one_partition(&server).await;
    let store = || {
        db.schedule("round", labelled("a"))
            .every(Duration::from_millis(ROUND))
    };
    store().await.unwrap();
    let tick = UNIX_EPOCH.elapsed().unwrap().as_millis() as u64 / ROUND * ROUND;
    server.run::<()>(&[
        "HSET",
        "orm:{w:0}:schedule:round",
        "next",
        &tick.to_string(),
    ]);
    store().await.unwrap();
    drain(worker(&db, &log)).await;
    let info = db.schedules().get("round").await.unwrap();
    let time = |millis| Some(UNIX_EPOCH + Duration::from_millis(millis));
    assert_eq!(
        (info.last_tick, info.next_tick),
        (time(tick), time(tick + ROUND))
    );
}

#[tokio::test]
async fn no_tick_runs_twice_while_replies_are_lost() {
    let (server, log) = (Server::start(), Arc::default());
    let (proxy, db) = (Proxy::to(&server), one_partition(&server).await);
    let flaky = proxy
        .builder()
        .timeout(Duration::from_millis(200))
        .connect()
        .await
        .unwrap();
    db.schedule("often", labelled("a"))
        .every(BRIEF)
        .overlap()
        .await
        .unwrap();
    let workers = [
        serve(worker(&flaky, &log).queues(["default"])),
        serve(worker(&db, &log)),
    ];
    for _ in 0..4 {
        let fired = log.len();
        eventually("it fires", async || log.len() > fired).await;
        proxy.lose_next_reply();
    }
    proxy.heal();
    db.schedules().remove("often").await.unwrap();
    join_all(workers.map(Serving::shut_down)).await;
    drain(worker(&db, &log)).await;
    let mut ticks = log.ticks("a");
    ticks.dedup();
    assert_eq!(
        db.runs::<Digest>().count().await.unwrap(),
        ticks.len() as u64
    );
}

/// `SCHEDULES` and `IDLE_SECONDS` give the size. Half of the schedules are those of a tenant each.
#[tokio::test]
async fn schedules_that_are_not_due_cost_an_idle_worker_nothing() {
    let size =
        |name, default: u64| std::env::var(name).map_or(default, |size| size.parse().unwrap());
    let (server, log) = (Server::start(), Arc::default());
    let db = server
        .builder()
        .timeout(testkit::PATIENCE)
        .connect()
        .await
        .unwrap();
    let serving = serve(worker(&db, &log).with_scopes());
    finished(&db.start(labelled("first")).ttl(HOUR * 24).await.unwrap()).await;
    let idle_scripts = async || {
        let cpu = || {
            ["used_cpu_user", "used_cpu_sys"]
                .map(|field| server.info::<f64>(field).unwrap())
                .iter()
                .sum::<f64>()
        };
        let (scripts, cpu_before, started) =
            (server.sent("evalsha"), cpu(), std::time::Instant::now());
        // Only the passing of time can show that nothing happens in it.
        tokio::time::sleep(Duration::from_secs(size("IDLE_SECONDS", 1))).await;
        let scripts = server.sent("evalsha") - scripts;
        println!(
            "{scripts} scripts and {:.3} s of the server's CPU in {:.1?}",
            cpu() - cpu_before,
            started.elapsed()
        );
        // In five seconds it looks at each of 16 partitions, and sends two heartbeats and two looks for outboxes.
        assert!(
            scripts <= 20 * (1 + started.elapsed().as_secs() as usize / 5),
            "{scripts}"
        );
    };
    idle_scripts().await;
    let numbers = Vec::from_iter(0..size("SCHEDULES", 200));
    for numbers in numbers.chunks(100) {
        let store = |&n: &u64| {
            let db = if n.is_multiple_of(2) {
                db.clone()
            } else {
                db.scope(n)
            };
            db.schedule(n, labelled("a")).every(HOUR * 24).into_future()
        };
        try_join_all(numbers.iter().map(store)).await.unwrap();
    }
    idle_scripts().await;
    serving.shut_down().await;
}
