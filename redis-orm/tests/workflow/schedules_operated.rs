//! Listing and operating schedules, and those that are refused.

use std::sync::Arc;
use std::time::Duration;

use redis_orm::{Error, Recurrence};
use testkit::{Bed, Server, eventually};

use crate::schedules::{Digest, HOUR, hourly_after, labelled, pass_time, worker};
use crate::support::*;

#[tokio::test]
async fn schedules_are_listed_by_name_in_pages_and_their_names_stay_text() {
    let bed = Bed::new().await;
    let names = Vec::from_iter((10..30).map(|n| format!("{{a}}:b/% é\n{n}")));
    for name in names.iter().rev() {
        bed.db
            .schedule(name, labelled(name))
            .every(HOUR)
            .await
            .unwrap();
    }
    let (schedules, mut paged, mut after) = (bed.connect().await.schedules(), Vec::new(), None);
    for rows in [7, 7, 6] {
        let page = schedules.page(after, 7).await.unwrap();
        assert_eq!(page.rows.len(), rows);
        paged.extend(page.rows.into_iter().map(|row| row.name));
        after = page.next;
    }
    assert_eq!((&paged, after), (&names, None));

    let listed = schedules.list().await.unwrap();
    let json = serde_json::to_value(&listed[0]).unwrap();
    assert_eq!(
        (listed.len(), &json["inputs"]["label"]),
        (20, &names[0].clone().into())
    );
    assert_eq!(
        (&*listed[0].workflow, listed[0].recurrence.to_string()),
        ("Digest", "every 1h".to_owned())
    );
    for name in &names {
        schedules.remove(name).await.unwrap();
    }
    assert_eq!(data_keys(&bed), [""; 0]);
}

#[tokio::test]
async fn a_listing_reads_sixteen_schedules_in_a_call() {
    let server = Server::start();
    let db = one_partition(&server).await;
    for n in 0..40 {
        db.schedule(n, labelled("a")).every(HOUR).await.unwrap();
    }
    let before = server.sent("evalsha");
    assert_eq!(db.schedules().list().await.unwrap().len(), 40);
    assert_eq!(server.sent("evalsha") - before, 3);
}

#[tokio::test]
async fn a_paused_schedule_stays_so_when_it_is_stored_again_and_its_missed_ticks_never_run() {
    let (bed, log) = (Bed::new().await, Arc::default());
    let (schedules, first) = (
        bed.db.schedules(),
        hourly_after(&bed, Duration::ZERO, labelled("a")).await,
    );
    schedules.pause("hourly").await.unwrap();
    let paused = hourly_after(&bed, HOUR * 3, labelled("a")).await;
    assert_eq!((paused.paused, paused.next_tick), (true, None));
    drain(worker(&bed.db, &log)).await;
    schedules.unpause("hourly").await.unwrap();
    drain(worker(&bed.db, &log)).await;
    assert_eq!(
        (log.len(), schedules.get("hourly").await.unwrap().next_tick),
        (0, first.next_tick)
    );

    hourly_after(&bed, HOUR * 2, labelled("a")).await;
    drain(worker(&bed.db, &log)).await;
    assert_eq!(log.len(), 1);
}

#[tokio::test]
async fn another_recurrence_counts_from_now() {
    let bed = Bed::new().await;
    let first = hourly_after(&bed, Duration::ZERO, labelled("a")).await;
    pass_time(&bed, HOUR * 5);
    let changed = bed
        .db
        .schedule("hourly", labelled("a"))
        .every(HOUR * 2)
        .await
        .unwrap();
    assert_eq!(
        changed.recurrence,
        Recurrence::Every {
            period_ms: 7_200_000
        }
    );
    assert!(changed.next_tick.unwrap() >= first.next_tick.unwrap() + HOUR);
}

#[tokio::test]
async fn run_now_starts_a_run_with_no_tick_unless_it_would_overlap() {
    let (bed, log) = (Bed::new().await, Arc::default());
    let (schedules, stored) = (
        bed.db.schedules(),
        hourly_after(&bed, Duration::ZERO, labelled("a")).await,
    );
    let run = schedules.run_now("hourly").await.unwrap();
    let refused = schedules.run_now("hourly").await.unwrap_err().to_string();
    assert!(
        refused.contains(&format!("run {} of the schedule", run.id())),
        "{refused}"
    );
    drain(worker(&bed.db, &log)).await;
    finished(&run).await;
    assert_eq!((log.len(), log.ticks("a")), (1, vec![]));
    let info = schedules.get("hourly").await.unwrap();
    assert_eq!(
        (info.last_run, info.last_tick, info.next_tick),
        (Some(run.id()), None, stored.next_tick)
    );
    schedules.run_now("hourly").await.unwrap();
}

#[tokio::test]
async fn a_bad_schedule_gets_a_clear_error_and_changes_nothing() {
    let bed = Bed::new().await;
    let (schedules, good) = (
        bed.db.schedules(),
        hourly_after(&bed, Duration::ZERO, labelled("a")).await,
    );
    let (keys, schedule) = (bed.keys(), || bed.db.schedule("hourly", labelled("b")));
    for (bad, cause) in [
        (
            schedule().cron("61 * * * *"),
            "\"61 * * * *\" is not a cron expression",
        ),
        (schedule().cron("every day"), "is not a cron expression"),
        (schedule().cron(""), "is not a cron expression"),
        (schedule().cron("é * * * *"), "is not a cron expression"),
        (schedule().cron("0 0 30 2 *"), "never fires"),
        (
            schedule().cron("0 0 * * *").zone("Europe/Olso"),
            "no time zone \"Europe/Olso\"",
        ),
        (schedule().cron("0 0 * * *").zone(""), "no time zone"),
        (schedule().cron("0 0 * * *").every(HOUR), "keep one"),
        (schedule().every(HOUR).zone("UTC"), "`every` takes none"),
        (schedule().every(Duration::ZERO), "longer than zero"),
        (schedule().every(Duration::MAX), "never fires"),
        (schedule(), "call `every` or `cron`"),
        (
            bed.db.schedule("", labelled("b")).every(HOUR),
            "cannot be empty",
        ),
        (
            bed.db.schedule("n".repeat(1025), labelled("b")).every(HOUR),
            "a schedule's name",
        ),
        (
            bed.db
                .schedule("hourly", labelled(&"b".repeat(1 << 16)))
                .every(HOUR),
            "the inputs of the schedule",
        ),
    ] {
        let error = bad.await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    for bad_times in [
        schedule().cron("61 * * * *"),
        schedule().cron("0 0 30 2 *"),
        schedule().cron("0 0 * * *").zone("Europe/Olso"),
    ] {
        let result = bad_times.await;
        assert!(matches!(result, Err(Error::Invalid { .. })), "{result:?}");
    }
    for result in [
        schedules.pause("other").await,
        schedules.unpause("other").await,
        schedules.remove("other").await,
        schedules.get("other").await.map(drop),
        schedules.run_now("other").await.map(drop),
    ] {
        assert!(matches!(result, Err(Error::NotFound { .. })), "{result:?}");
    }
    let after = schedules.get("hourly").await.unwrap();
    assert_eq!(
        (format!("{after:?}"), bed.keys()),
        (format!("{good:?}"), keys)
    );
}

#[tokio::test]
async fn a_damaged_schedule_fails_alone_and_can_be_stored_again() {
    let (server, log) = (Server::start(), Arc::default());
    let db = one_partition(&server).await;
    let store = async |name: &str| {
        db.schedule(name, labelled(name))
            .every(Duration::from_millis(40))
            .await
            .unwrap()
    };
    for name in ["garbled", "retyped", "sound"] {
        store(name).await;
    }
    server.run::<()>(&["HSET", "orm:{w:0}:schedule:garbled", "spec", "?"]);
    server.run::<()>(&["SET", "orm:{w:0}:schedule:retyped", "text"]);
    let serving = serve(worker(&db, &log));
    log.has("sound", 2).await;
    assert_eq!(db.schedules().list().await.unwrap().len(), 1);
    for name in ["garbled", "retyped"] {
        store(name).await;
        log.has(name, 1).await;
    }
    serving.shut_down().await;
}

#[tokio::test]
async fn a_tick_that_a_full_server_refuses_runs_once_there_is_room() {
    let (server, log) = (Server::start(), Arc::default());
    let db = one_partition(&server).await;
    let serving = serve(worker(&db, &log));
    db.schedule("often", labelled("a"))
        .every(Duration::from_millis(40))
        .await
        .unwrap();
    log.has("a", 1).await;
    server.run::<()>(&["CONFIG", "SET", "maxmemory", "1"]);
    eventually("the listing says why", async || {
        db.schedules().get("often").await.unwrap().error.is_some()
    })
    .await;
    let runs = db.runs::<Digest>().count().await.unwrap();
    server.run::<()>(&["CONFIG", "SET", "maxmemory", "0"]);
    log.has("a", runs as usize + 1).await;
    serving.shut_down().await;
}
