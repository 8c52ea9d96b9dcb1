//! The options of a start, and starts that share calls.

use std::time::{Duration, SystemTime};

use futures_util::future::try_join_all;
use redis_orm::Error;
use redis_orm::prelude::*;
use testkit::{Bed, Server};

use crate::support::*;

const HOUR: Duration = Duration::from_secs(3600);

workflow! {
    #[workflow(ttl = "1h", failed_ttl = "30h")]
    #[job(retries = 0)]
    Ticket(user: u64, org: String) with s: Stage;
    link User(user);
    link Org(org);
    run Act(s.clone(), "only", user) as only;
}

fn ticket(user: u64) -> Ticket {
    Ticket {
        user,
        org: "a/b:c".to_owned(),
    }
}

#[tokio::test]
async fn a_start_takes_a_time_and_says_whether_its_run_is_new() {
    let bed = Bed::new().await;
    let at = SystemTime::UNIX_EPOCH + Duration::from_secs(9_000_000_000);
    let run = bed.db.start_once("key", One { n: 0 }).at(at).await.unwrap();
    assert_eq!(run.monitor().await.unwrap().jobs[0].due_at, Some(at));
    let again = bed.db.start_once("key", One { n: 1 }).await.unwrap();
    assert_eq!(
        (run.is_new(), again.is_new(), again.id()),
        (true, false, run.id())
    );

    let later = bed.db.start(One { n: 0 }).after(HOUR).await.unwrap();
    let later = later.monitor().await.unwrap();
    assert_eq!(later.jobs[0].due_at, Some(later.started_at.unwrap() + HOUR));
    let prepared = bed.db.prepare(One { n: 0 }).after(HOUR).await;
    assert!(matches!(prepared, Err(Error::Refused { .. })));
}

#[tokio::test]
async fn a_run_is_found_by_each_of_its_links_and_leaves_none_behind() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let run = bed
        .db
        .start(ticket(1))
        .link("Team", 7)
        .link("User", 1)
        .await
        .unwrap();
    let by_name = bed
        .db
        .workflows()
        .start("Ticket", r#"{"user":2,"org":"a/b:c"}"#, None)
        .await
        .unwrap();
    stage.drain::<Ticket>(&bed.db).await;
    let links = finished(&run).await.summary.links;
    assert_eq!(
        Vec::from_iter(links.iter().map(ToString::to_string)),
        ["User(1)", "Org(a/b:c)", "Team(7)"]
    );
    for (label, id, runs) in [("User", "1", 1), ("Org", "a/b:c", 2), ("Team", "7", 1)] {
        let found = bed
            .db
            .runs::<Ticket>()
            .status(RunStatus::Finished)
            .link(label, id);
        assert_eq!(found.count().await.unwrap(), runs);
    }
    run.delete().await.unwrap();
    by_name.delete().await.unwrap();
    assert_eq!(data_keys(&bed), [""; 0]);
}

#[tokio::test]
async fn too_many_links_or_too_long_a_one_store_nothing() {
    let bed = Bed::new().await;
    let many = (0..15).fold(bed.db.start(ticket(1)), |start, n| start.link("Tag", n));
    let long = bed.db.start(ticket(1)).link("Tag", "x".repeat(1025));
    for start in [many, long] {
        assert!(matches!(start.await, Err(Error::TooLarge { .. })));
    }
    assert_eq!(bed.keys(), [""; 0]);
}

#[tokio::test]
async fn failed_and_stopped_runs_are_kept_for_failed_ttl_unless_the_run_has_its_own() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    stage.on("only", |_, n| {
        Box::pin(async move { Ok(n.checked_sub(1).ok_or(Recoverable(n))?) })
    });
    let start = |user| bed.db.start(ticket(user));
    let (stopped, expired) = (start(1).await.unwrap(), start(0).await.unwrap());
    stopped.stop().await.unwrap();
    expired.expire(4 * HOUR).await.unwrap();
    let runs = [
        (start(1).await.unwrap(), 1),
        (start(0).await.unwrap(), 30),
        (start(0).ttl(2 * HOUR).await.unwrap(), 2),
        (stopped, 30),
        (expired, 4),
    ];
    stage.drain::<Ticket>(&bed.db).await;
    for (run, hours) in runs {
        let monitor = end(&run).await;
        assert_eq!(
            monitor.expires_at,
            Some(monitor.ended_at.unwrap() + hours * HOUR)
        );
    }
}

#[tokio::test]
async fn concurrent_starts_share_calls_and_keep_their_own_options() {
    let (server, stage) = (Server::start(), Stage::default());
    let db = server.connect().await;
    db.start(One { n: 0 }).await.unwrap();
    let before = server.sent("evalsha");
    let start = |n| db.start(One { n }).priority(n as i8 % 2).link("N", n);
    let runs = try_join_all((0..640).map(start)).await.unwrap();
    assert!(
        server.sent("evalsha") - before < 100,
        "{}",
        server.sent("evalsha") - before
    );
    stage.drain::<One>(&db).await;
    for (run, n) in runs.iter().zip(0..) {
        let monitor = finished(run).await;
        assert_eq!(
            (monitor.priority, &monitor.links[0].id),
            (n as i8 % 2, &n.to_string())
        );
        assert_eq!(run.output(One::ONLY).await.unwrap(), Some(n));
    }
}
