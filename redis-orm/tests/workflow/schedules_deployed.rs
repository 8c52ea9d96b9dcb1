//! Stored schedules, when their workflows change.

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use redis_orm::prelude::*;
use testkit::{Bed, Proxy, Server, eventually};

use crate::schedules::{Digest, HOUR, Log, hourly_after, labelled, pass_time, worker};
use crate::support::*;

mod next_release {
    use super::*;

    workflow! {
        #[workflow(name = "Digest")]
        pub Rewired(label: String, extra: Option<u8>) with log: Arc<Log>;
        run Digest { label: format!("{label} {extra:?}") } as renamed;
    }

    workflow! {
        #[workflow(name = "Digest")]
        pub Renamed(title: Option<String>) with log: Arc<Log>;
        run Digest { label: format!("{title:?}") };
    }

    workflow! {
        #[workflow(name = "Digest")]
        pub Widened(label: String, pages: u8) with log: Arc<Log>;
        run Digest { label: format!("{label} {pages}") };
    }

    workflow! {
        #[workflow(name = "Digest", version = 2)]
        pub Retyped(label: u8) with log: Arc<Log>;
        run Digest { label: label.to_string() };
    }
}

#[tokio::test]
async fn a_tick_starts_the_graph_of_the_day_and_waits_if_that_cannot_read_its_inputs() {
    use next_release::{Retyped, Rewired};
    let (bed, log) = (Bed::new().await, Arc::<Log>::default());
    hourly_after(&bed, Duration::ZERO, labelled("a")).await;
    hourly_after(&bed, HOUR, labelled("a")).await;
    drain(Worker::new(&bed.db).register::<Rewired>(log.clone())).await;
    assert_eq!(log.ticks("a None").len(), 1);

    hourly_after(&bed, HOUR, labelled("a")).await;
    let serving = serve(Worker::new(&bed.db).register::<Retyped>(log.clone()));
    let error = async || bed.db.schedules().get("hourly").await.unwrap().error;
    eventually("the listing says why", async || {
        error()
            .await
            .is_some_and(|error| error.contains("now has version 2"))
    })
    .await;
    hourly_after(&bed, Duration::ZERO, Retyped { label: 7 }).await;
    log.has("7", 1).await;
    assert_eq!((log.len(), error().await), (2, None));
    serving.shut_down().await;
}

#[tokio::test]
async fn a_worker_that_lacks_the_workflow_still_starts_its_run() {
    let (bed, log) = (Bed::new().await, Arc::default());
    hourly_after(&bed, Duration::ZERO, labelled("a")).await;
    hourly_after(&bed, HOUR, labelled("a")).await;
    Stage::default().drain::<One>(&bed.db).await;
    assert_eq!(bed.db.runs::<Digest>().count().await.unwrap(), 1);
    drain(worker(&bed.db, &log)).await;
    assert_eq!(log.ticks("a").len(), 1);
}

#[tokio::test]
async fn a_tick_waits_if_an_input_has_gone_or_a_required_one_has_come() {
    use next_release::{Renamed, Widened};
    let (bed, log) = (Bed::new().await, Arc::<Log>::default());
    hourly_after(&bed, Duration::ZERO, labelled("a")).await;
    for (worker, cause) in [
        (
            Worker::new(&bed.db).register::<Renamed>(log.clone()),
            "no longer has the input `label`",
        ),
        (
            Worker::new(&bed.db).register::<Widened>(log.clone()),
            "has the new input `pages`",
        ),
    ] {
        hourly_after(&bed, HOUR, labelled("a")).await;
        drain(worker).await;
        let error = bed
            .db
            .schedules()
            .get("hourly")
            .await
            .unwrap()
            .error
            .unwrap();
        assert!(error.contains(cause), "{error}");
    }
    assert_eq!(bed.db.workflows().runs().count().await.unwrap(), 0);
}

#[tokio::test]
async fn after_a_new_version_a_tenant_s_old_graph_is_not_started_and_its_old_run_holds_up_no_tick()
{
    use next_release::Retyped;
    let (bed, log) = (Bed::new().await, Arc::<Log>::default());
    let (acme, new_worker) = (bed.db.scope("acme"), || {
        Worker::new(&bed.db)
            .with_scopes()
            .register::<Retyped>(log.clone())
    });
    acme.schedule("hourly", labelled("a"))
        .every(HOUR)
        .await
        .unwrap();
    acme.schedules().run_now("hourly").await.unwrap();
    drain(new_worker()).await;
    let refused = acme
        .schedules()
        .run_now("hourly")
        .await
        .unwrap_err()
        .to_string();
    assert!(refused.contains("now has version 2"), "{refused}");

    pass_time(&bed, HOUR);
    acme.schedule("hourly", Retyped { label: 7 })
        .every(HOUR)
        .await
        .unwrap();
    let serving = serve(new_worker());
    log.has("7", 1).await;
    serving.shut_down().await;
}

#[tokio::test]
async fn a_worker_that_read_a_schedule_before_its_times_changed_does_not_move_it_on() {
    let (server, log) = (Arc::new(Server::start()), Arc::<Log>::default());
    let (proxy, db) = (Proxy::to(&server), one_partition(&server).await);
    let store = async |period| db.schedule("a", labelled("a")).every(period).await.unwrap();
    let tick = store(HOUR).await.next_tick.unwrap() - HOUR;
    let make_due = async |period| {
        store(period).await;
        let millis = tick.duration_since(UNIX_EPOCH).unwrap().as_millis();
        server.run::<()>(&["HSET", "orm:{w:0}:schedule:a", "next", &millis.to_string()]);
        store(period).await;
    };
    make_due(HOUR * 24).await;
    let slow = proxy
        .builder()
        .timeout(testkit::PATIENCE)
        .connect()
        .await
        .unwrap();
    let (watched, reads) = (server.clone(), server.sent("hgetall"));
    proxy.stall_when(move || watched.sent("hgetall") > reads);
    let serving = serve(worker(&slow, &log));
    eventually("the worker has read it", async || proxy.is_stalled()).await;

    make_due(HOUR).await;
    proxy.heal();
    log.has("a", 1).await;
    serving.shut_down().await;
    assert_eq!(
        db.schedules().get("a").await.unwrap().next_tick,
        Some(tick + HOUR)
    );
}
