//! Limits on how many jobs run at once, and on how many begin in a period.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use redis_orm::Error;
use redis_orm::prelude::*;
use redis_orm::redis::AsyncCommands;
use testkit::{Bed, Child, Proxy, Server, eventually};

use crate::support::*;

workflow! {
    Hook(customer: String, n: u64) with s: Stage;
    #[job(limit(key = customer, concurrent = 2))]
    run Act(s.clone(), "hook", n) as hook;
}

workflow! {
    Serial(n: u64) with s: Stage;
    #[job(limit(key = n / 1000, concurrent = 1), backoff = "1h")]
    run Act(s.clone(), "serial", n) as serial;
}

workflow! {
    Charges(orders: u64) with s: Stage;
    #[job(limit(name = "bank", rate = "10/200ms"))]
    run Act(s.clone(), "charge", order) as charges for order in 0..orders;
}

workflow! {
    Refund with s: Stage;
    #[job(limit(name = "bank", rate = "10/200ms"))]
    run Act(s.clone(), "charge", 0) as refund;
}

fn hook(n: u64) -> Hook {
    Hook {
        customer: format!("{{c}}:{}", n % 3),
        n,
    }
}

/// Makes a job take a moment, and keeps for each key how many run now and the most that ever did.
fn count_at_once(
    stage: &Stage,
    job: &'static str,
    key: fn(u64) -> u64,
) -> Arc<Mutex<HashMap<u64, (u32, u32)>>> {
    let counts = Arc::new(Mutex::new(HashMap::<_, (u32, u32)>::new()));
    let shared = counts.clone();
    stage.on(job, move |_, n| {
        let counts = shared.clone();
        let change = move |by| {
            let mut counts = counts.lock().unwrap();
            let (now, most) = counts.entry(key(n)).or_default();
            *now = now.strict_add_signed(by);
            *most = (*most).max(*now);
        };
        Box::pin(async move {
            change(1);
            tokio::time::sleep(Duration::from_millis(10)).await;
            change(-1);
            Ok(n)
        })
    });
    counts
}

async fn waits_for_its_limit<W>(run: &Run<W>) {
    eventually("the job is parked", async || {
        let reason = run.monitor().await.unwrap().waiting_for;
        reason.is_some_and(|reason| reason.ends_with("to pass its limit"))
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn no_more_than_concurrent_jobs_of_a_key_run_and_waiting_spends_no_attempt() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let counts = count_at_once(&stage, "hook", |n| n % 3);
    let runs = bed.db.start_many((0..150).map(hook)).await.unwrap();
    let worker = || drain(stage.worker::<Hook>(&bed.db));
    tokio::join!(worker(), worker(), worker());
    assert_eq!(
        *counts.lock().unwrap(),
        HashMap::from([0, 1, 2].map(|key| (key, (0, 2))))
    );
    for run in &runs {
        let job = &finished(run).await.jobs[0];
        assert_eq!((job.attempts, job.errors.len()), (1, 0));
    }
    let mut left = bed.keys();
    left.retain(|key| key.contains("{l:") && !key.ends_with(":watcher"));
    assert_eq!(left, [""; 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn one_at_a_time_is_first_in_first_out_for_each_key_whichever_worker_is_faster() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let numbers = |range: std::ops::Range<u64>| range.flat_map(|n| [n, 1000 + n]);
    for n in numbers(0..30) {
        bed.db.start_once(n, Serial { n }).await.unwrap();
        bed.db.start_once(n, Serial { n }).await.unwrap();
    }
    let workers = [(); 3].map(|()| serve(stage.worker::<Serial>(&bed.db)));
    bed.db
        .start_many(numbers(30..60).map(|n| Serial { n }))
        .await
        .unwrap();
    finished_runs(&bed.db, 120).await;
    let (first, second): (Vec<_>, Vec<_>) = stage.numbers().into_iter().partition(|&n| n < 1000);
    assert_eq!(
        (first, second),
        (Vec::from_iter(0..60), Vec::from_iter(1000..1060))
    );
    for worker in workers {
        worker.shut_down().await;
    }
}

#[tokio::test]
async fn a_named_rate_holds_across_workflows_items_and_scopes() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    bed.db
        .scope("a")
        .start(Charges { orders: 20 })
        .await
        .unwrap();
    bed.db.start(Charges { orders: 20 }).await.unwrap();
    bed.db
        .scope("b")
        .start_many((0..11).map(|_| Refund))
        .await
        .unwrap();
    let (started, began) = (Instant::now(), Arc::new(Mutex::new(Vec::new())));
    let times = began.clone();
    stage.on("charge", move |_, n| {
        times.lock().unwrap().push(started.elapsed());
        Box::pin(async move { Ok(n) })
    });
    let worker = || {
        drain(
            stage
                .worker::<Charges>(&bed.db)
                .register::<Refund>(stage.clone())
                .with_scopes(),
        )
    };
    tokio::join!(worker(), worker());
    let began = began.lock().unwrap();
    assert_eq!(began.len(), 51);
    for (time, earlier) in began.iter().zip(0..) {
        assert!(
            *time >= Duration::from_millis(200) * (earlier / 10),
            "{began:?}"
        );
    }
}

#[tokio::test]
async fn no_window_of_the_period_grants_more_than_the_rate_by_the_servers_clock() {
    let (server, stage) = (Arc::new(Server::start()), Stage::default());
    let db = server.connect().await;
    // As another declaration with a longer period would, this keeps every grant.
    server.run::<()>(&["SET", "orm:{l:bank}::period", "3600000"]);
    db.start(Charges { orders: 45 }).await.unwrap();
    drain(stage.worker::<Charges>(&db)).await;
    let grants: Vec<(String, f64)> =
        server.run(&["ZRANGE", "orm:{l:bank}::grants", "0", "-1", "WITHSCORES"]);
    assert_eq!(grants.len(), 45);
    assert!(
        grants
            .windows(11)
            .all(|window| window[10].1 - window[0].1 >= 200.0)
    );
}

#[tokio::test]
async fn parked_jobs_hold_no_place_delay_no_other_key_and_cause_no_polling() {
    let (server, stage) = (Server::start(), Stage::default());
    let (db, gate) = (server.connect().await, stage.gate("serial"));
    let runs = db.start_many((0..200).map(|n| Serial { n })).await.unwrap();
    let worker = serve(stage.worker::<Serial>(&db).concurrency(2));
    db.start(Serial { n: 1000 }).await.unwrap();
    stage.began("serial", 2).await;
    waits_for_its_limit(&runs[199]).await;
    let (before, started) = (server.sent("evalsha"), Instant::now());
    // Only the passing of time can show that nothing happens in it.
    tokio::time::sleep(Duration::from_secs(1)).await;
    let calls = server.sent("evalsha") - before;
    assert!(
        calls <= 25 * (1 + started.elapsed().as_secs() as usize),
        "{calls}"
    );
    assert_eq!(stage.numbers(), [0, 1000]);
    gate.open();
    finished_runs(&db, 201).await;
    worker.shut_down().await;
}

#[tokio::test]
async fn a_job_that_is_stopped_deleted_or_waiting_for_a_retry_holds_up_no_other() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let gate = stage.gate("serial");
    let runs = bed
        .db
        .start_many((0..5).map(|n| Serial { n }))
        .await
        .unwrap();
    let worker = serve(stage.worker::<Serial>(&bed.db));
    for run in &runs[1..] {
        waits_for_its_limit(run).await;
    }
    runs[1].stop().await.unwrap();
    runs[2].delete().await.unwrap();
    stage.on("serial", |_, n| {
        Box::pin(async move {
            if n == 3 {
                anyhow::bail!("it broke")
            } else {
                Ok(n)
            }
        })
    });
    gate.open();
    finished(&runs[4]).await;
    runs[1].resume().await.unwrap();
    finished(&runs[1]).await;
    assert_eq!(stage.numbers(), [0, 3, 4, 1]);
    worker.shut_down().await;
}

#[tokio::test]
async fn a_scope_that_no_worker_serves_does_not_block_a_shared_limit() {
    workflow! {
        Shared with s: Stage;
        #[job(limit(name = "one", concurrent = 1))]
        run Act(s.clone(), "shared", 0) as shared;
    }
    let (bed, stage) = (Bed::new().await, Stage::default());
    bed.db
        .scope("unserved")
        .start_many([Shared, Shared, Shared])
        .await
        .unwrap();
    let run = bed.db.start(Shared).await.unwrap();
    drain(stage.worker::<Shared>(&bed.db)).await;
    finished(&run).await;
}

#[tokio::test]
async fn declarations_of_one_name_each_keep_to_their_own_numbers() {
    workflow! {
        Old(n: u64) with s: Stage;
        #[job(limit(name = "api", concurrent = 1))]
        run Act(s.clone(), "call", n) as call;
    }
    workflow! {
        New(n: u64) with s: Stage;
        #[job(limit(name = "api", concurrent = 3))]
        run Act(s.clone(), "call", n) as call;
    }
    let (bed, stage) = (Bed::new().await, Stage::default());
    let gate = stage.gate("call");
    let worker = serve(stage.worker::<Old>(&bed.db).register::<New>(stage.clone()));
    bed.db.start(Old { n: 0 }).await.unwrap();
    stage.began("call", 1).await;
    bed.db.start(New { n: 1 }).await.unwrap();
    stage.began("call", 2).await;
    waits_for_its_limit(&bed.db.start(Old { n: 2 }).await.unwrap()).await;
    gate.open();
    finished_runs(&bed.db, 3).await;
    worker.shut_down().await;
}

#[tokio::test]
async fn an_oversized_key_is_refused_and_stores_nothing() {
    let bed = Bed::new().await;
    let refused = bed
        .db
        .start(Hook {
            customer: "x".repeat(1025),
            n: 0,
        })
        .await;
    assert!(matches!(refused, Err(Error::TooLarge { .. })));
    assert_eq!(bed.keys(), [""; 0]);
}

#[tokio::test]
async fn a_permit_lasts_while_its_worker_lives_and_comes_back_when_that_is_killed_or_frozen() {
    const LEASE: Duration = Duration::from_secs(1);
    if let Some(args) = Child::role() {
        let (db, stage) = (testkit::connect(&args[0]).await, Stage::default());
        stage.on("serial", |_, _| {
            println!("began");
            Box::pin(std::future::pending())
        });
        let worker = stage.worker::<Serial>(&db).lease(LEASE).concurrency(1);
        worker
            .run_until(std::future::pending::<()>())
            .await
            .unwrap();
    }
    let lose_worker = async |kills: bool| {
        let (bed, stage) = (Bed::new().await, Stage::default());
        let runs = bed
            .db
            .start_many((0..3).map(|n| Serial { n }))
            .await
            .unwrap();
        let mut child = Child::spawn(&[&bed.address()]);
        child.expect("began").await;
        let counts = count_at_once(&stage, "serial", |_| 0);
        let survivor = serve(stage.worker::<Serial>(&bed.db).lease(LEASE));
        waits_for_its_limit(&runs[2]).await;
        // The job outlasts its first lease.
        let holders = format!("{}:{{l:Serial:serial}}:0:holders", bed.prefix);
        let ends = async || {
            let held: Vec<(String, f64)> = bed
                .db
                .connection()
                .zrange_withscores(&holders, 0, 0)
                .await
                .unwrap();
            held.first().map_or(0.0, |(_, ends)| *ends)
        };
        let first = ends().await;
        eventually("the permit is renewed", async || {
            ends().await > first + 1200.0
        })
        .await;
        assert_eq!(stage.count("serial"), 0);
        if kills {
            child.kill()
        } else {
            child.freeze()
        }
        finished_runs(&bed.db, 3).await;
        assert_eq!(counts.lock().unwrap()[&0], (0, 1));
        survivor.shut_down().await;
    };
    tokio::join!(lose_worker(true), lose_worker(false));
}

#[tokio::test]
async fn a_permit_that_lapses_in_an_outage_is_not_given_to_another_before_its_worker_is_back() {
    let (server, stage) = (Server::start(), Stage::default());
    let (db, gate) = (one_partition(&server).await, stage.gate("serial"));
    let proxies = [Proxy::to(&server), Proxy::to(&server)];
    let runs = db.start_many((0..2).map(|n| Serial { n })).await.unwrap();
    let holder = stage.worker::<Serial>(&proxies[0].connect().await);
    let holder = serve(holder.lease(Duration::from_secs(1)));
    stage.began("serial", 1).await;
    waits_for_its_limit(&runs[1]).await;
    let other = serve(stage.worker::<Serial>(&proxies[1].connect().await));
    eventually("both are there", async || {
        db.workflows().workers().await.unwrap().len() == 2
    })
    .await;

    proxies.iter().for_each(Proxy::refuse);
    let holders = "orm:{l:Serial:serial}:0:holders";
    eventually("the permit lapses", async || {
        let (seconds, _): (u64, u64) = server.run(&["TIME"]);
        server.run::<u64>(&["ZCOUNT", holders, "0", &((seconds - 1) * 1000).to_string()]) == 1
    })
    .await;
    let refusals = server.sent("persist");
    proxies[1].heal();
    let has_asked = async || server.sent("persist") > refusals || stage.count("serial") > 1;
    eventually("the other worker asks for a permit", has_asked).await;
    assert_eq!(stage.count("serial"), 1);
    proxies[0].heal();
    gate.open();
    finished_runs(&db, 2).await;
    tokio::join!(holder.shut_down(), other.shut_down());
}
