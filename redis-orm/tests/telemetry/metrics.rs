//! What Prometheus would scrape.

use std::sync::LazyLock;
use std::time::Duration;

use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use redis_orm::prelude::*;
use testkit::{Bed, Server, eventually};

use crate::drain;

/// The process has one recorder, so each test has names of its own.
static EXPORTER: LazyLock<PrometheusHandle> =
    LazyLock::new(|| PrometheusBuilder::new().install_recorder().unwrap());

async fn bed() -> Bed {
    LazyLock::force(&EXPORTER);
    Bed::new().await
}

/// The value of the series with this name and these labels.
fn value(name: &str, labels: &[(&str, &str)]) -> Option<f64> {
    let has_labels = |line: &&str| {
        labels
            .iter()
            .all(|(label, value)| line.contains(&format!("{label}=\"{value}\"")))
    };
    let page = EXPORTER.render();
    let mut lines = page
        .lines()
        .filter(|line| line.starts_with(&format!("redis_orm_{name}{{")));
    lines.find(has_labels)?.rsplit(' ').next()?.parse().ok()
}

#[job(queue = "mail", retries = 1, timeout = "1s")]
async fn deliver(fate: String, #[context] cx: &JobContext) -> JobResult {
    match &*fate {
        "hangs" if cx.attempt() == 1 => std::future::pending().await,
        "fails" => anyhow::bail!("no such address"),
        _ => Ok(()),
    }
}

#[tokio::test]
async fn jobs_are_counted_by_outcome_and_timed_with_no_id_or_scope_in_a_label() {
    let bed = bed().await;
    let fates = ["works", "works", "hangs", "fails"].map(|fate| Deliver {
        fate: fate.to_owned(),
    });
    let runs = bed
        .db
        .scope("secret-tenant")
        .start_many(fates)
        .await
        .unwrap();
    // Only the passing of time makes the jobs wait.
    tokio::time::sleep(Duration::from_millis(100)).await;
    drain(Worker::new(&bed.db).with_scopes().register::<Deliver>(())).await;

    let job = [
        ("workflow", "Deliver"),
        ("job", "Deliver"),
        ("queue", "mail"),
    ];
    let count = |outcome| value("jobs_total", &[&job[..], &[("outcome", outcome)]].concat());
    assert_eq!(
        ["succeeded", "retried", "failed"].map(count),
        [Some(3.0), Some(2.0), Some(1.0)]
    );
    assert_eq!(value("job_run_seconds_count", &job), Some(6.0));
    assert!(value("job_run_seconds_sum", &job).unwrap() >= 0.9);
    assert!((0.4..600.0).contains(&value("job_wait_seconds_sum", &job).unwrap()));
    let page = EXPORTER.render();
    assert!(
        !page.contains("secret-tenant") && !page.contains(&runs[0].id().to_string()),
        "{page}"
    );
}

#[job(queue = "reports")]
async fn report() -> JobResult {
    Ok(())
}

workflow! {
    Reporting;
    run Report as first;
    #[job(queue = "served")]
    run Report as second after first;
}

#[tokio::test]
async fn queues_are_measured_over_all_scopes_and_go_back_to_zero() {
    let bed = bed().await;
    for db in [
        bed.db.clone(),
        bed.db.scope("a"),
        bed.db.scope("b").scope("c"),
    ] {
        db.start(Reporting).await.unwrap();
    }
    bed.db
        .scope("a")
        .start(Reporting)
        .after(Duration::from_secs(3600))
        .await
        .unwrap();
    let worker = || Worker::new(&bed.db).with_scopes().register::<Reporting>(());
    let measuring = worker()
        .queues(["served"])
        .measure_queues_every(Duration::ZERO);
    let depths = || {
        ["ready", "delayed"]
            .map(|state| value("queue_jobs", &[("queue", "reports"), ("state", state)]))
    };
    let age = || {
        value(
            "queue_age_seconds",
            &[("workflow", "Reporting"), ("queue", "reports")],
        )
    };
    let watching = async {
        eventually("it is measured", async || {
            depths() == [Some(3.0), Some(1.0)] && age() >= Some(0.1)
        })
        .await;
        drain(worker()).await;
        eventually("it is empty", async || {
            depths() == [Some(0.0); 2] && age() == Some(0.0)
        })
        .await;
    };
    measuring.run_until(watching).await.unwrap();
}

workflow! {
    Backlog;
    #[job(queue = "backlog")]
    run Report as each for _ in 0..2;
    #[job(queue = "served")]
    run Report as last after each;
}

#[tokio::test]
async fn measuring_reads_only_the_head_of_a_long_queue() {
    LazyLock::force(&EXPORTER);
    let server = Server::start();
    let db = server.builder().run_partitions(1).connect().await.unwrap();
    db.start_many((0..3000).map(|_| Backlog)).await.unwrap();
    let worker = Worker::new(&db).register::<Backlog>(()).queues(["served"]);
    let ready = || value("queue_jobs", &[("queue", "backlog"), ("state", "ready")]);
    let (before, started) = (server.sent("lrange"), std::time::Instant::now());
    let measured = eventually("it is measured", async || ready() == Some(3000.0));
    worker
        .measure_queues_every(Duration::from_secs(1))
        .run_until(measured)
        .await
        .unwrap();
    // Reading it all would take twelve pages. A sweep reads the head too.
    let pages = server.sent("lrange") - before;
    assert!(pages <= 5 * started.elapsed().as_secs() as usize, "{pages}");
}

#[cached(name = "square", ttl = "1h")]
async fn square(db: &Db, n: u64) -> redis_orm::Result<u64> {
    Ok(n * n)
}

#[tokio::test]
async fn a_cache_counts_its_hits_misses_and_loads() {
    let bed = bed().await;
    for n in [2, 2, 2, 3, 3] {
        assert_eq!(square(&bed.db, n).await.unwrap(), n * n);
    }
    let count = |name| value(name, &[("cache", "square")]);
    assert_eq!(
        [
            "cache_hits_total",
            "cache_misses_total",
            "cache_loads_total"
        ]
        .map(count),
        [Some(3.0), Some(2.0), Some(2.0)]
    );
}

#[model]
struct Note {
    id: u64,
}

#[tokio::test]
async fn calls_are_timed_by_outcome() {
    LazyLock::force(&EXPORTER);
    let server = Server::start();
    let notes = server.connect().await.table::<Note>();
    notes.create(Note { id: 1 }).await.unwrap();
    server.run::<()>(&["CONFIG", "SET", "maxmemory", "1"]);
    assert!(notes.create(Note { id: 2 }).await.is_err());
    let page = EXPORTER.render();
    for outcome in ["ok", "full"] {
        let is_of_table =
            |line: &str| line.starts_with("redis_orm_call_seconds_count{call=\"model/");
        assert!(
            page.lines()
                .any(|line| is_of_table(line) && line.contains(&format!("outcome=\"{outcome}\""))),
            "{page}"
        );
    }
}
