//! Runs that are started in a transaction.

use std::collections::BTreeSet;
use std::pin::pin;
use std::time::{Duration, SystemTime};

use futures_util::FutureExt;
use redis_orm::Error;
use redis_orm::prelude::*;
use testkit::{Bed, Proxy, Server, eventually};

use crate::support::*;

#[model]
struct Case {
    id: u64,
}

#[tokio::test]
async fn a_run_can_be_read_once_its_transaction_commits_and_never_exists_if_that_fails() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    for db in [bed.db.clone(), bed.db.scope("a/b").scope("c")] {
        let cases = db.table::<Case>();
        let open = async |n| {
            let mut tx = db.transaction();
            tx.create(&cases, Case { id: 1 });
            let later = SystemTime::now() + Duration::from_secs(3600);
            let ids = [tx.start(Diamond { n }), tx.start_at(later, Diamond { n })];
            tx.commit().await.map(|()| ids)
        };
        let [now, later] = open(1).await.unwrap();
        assert!(matches!(open(2).await, Err(Error::Exists { .. })));
        let now = db.run::<Diamond>(now).await.unwrap();
        let later = db
            .run::<Diamond>(later)
            .await
            .unwrap()
            .monitor()
            .await
            .unwrap();
        assert!(later.waiting_for.unwrap().contains("to be due"));

        let mut alone = db.transaction();
        alone.start(Diamond { n: 1 });
        alone.commit().await.unwrap();
        stage.drain::<Diamond>(&db).await;
        finished(&now).await;
        assert_eq!(db.runs::<Diamond>().count().await.unwrap(), 3);
        assert_eq!(
            db.runs::<Diamond>().link("User", 1).count().await.unwrap(),
            3
        );
    }
    assert!(!bed.keys().iter().any(|key| key.ends_with(":outbox")));
}

#[tokio::test]
async fn too_many_starts_are_refused_with_the_whole_transaction() {
    let bed = Bed::new().await;
    let mut tx = bed.db.transaction();
    tx.create(&bed.db.table::<Case>(), Case { id: 1 });
    for n in 0..101 {
        tx.start(One { n });
    }
    assert!(matches!(tx.commit().await, Err(Error::TooLarge { .. })));
    assert_eq!(bed.keys(), [""; 0]);
}

/// Commits a record and its run, but drops the caller once it has made this many calls. Gives whether it had ended.
async fn commit_cut_off(server: &Server, id: u64, calls: usize) -> bool {
    let proxy = Proxy::to(server);
    let db = proxy.connect().await.scope("a");
    let mut tx = db.transaction();
    tx.create(&db.table::<Case>(), Case { id });
    tx.start(One { n: id });
    let (before, mut commit) = (proxy.round_trips(), pin!(tx.commit()));
    while proxy.round_trips() < before + calls {
        if commit.as_mut().now_or_never().is_some() {
            return true;
        }
        tokio::task::yield_now().await;
    }
    proxy.refuse();
    false
}

#[tokio::test]
async fn the_runs_are_the_records_wherever_the_caller_is_cut_off() {
    let (server, stage) = (Server::start(), Stage::default());
    let db = server.connect().await;
    let (mut last, mut left_over) = (0, 0);
    while !commit_cut_off(&server, last, last as usize).await {
        left_over += server.keys("*:outbox").len();
        last += 1;
        assert!(last < 60);
    }
    assert!(left_over > 0);
    let worker = serve(stage.worker::<One>(&db).with_scopes());
    let cases = db.scope("a").table::<Case>();
    let mut records = BTreeSet::new();
    for id in 0..=last {
        records.extend(cases.get(id).await.unwrap().map(|_| id));
    }
    finished_runs(&db.scope("a"), records.len() as u64).await;
    eventually("the outbox is empty", async || {
        server.keys("*:outbox").is_empty()
    })
    .await;
    worker.shut_down().await;
    assert_eq!(
        (stage.count("only"), BTreeSet::from_iter(stage.numbers())),
        (records.len(), records)
    );
}

#[tokio::test]
async fn a_letter_that_is_delivered_again_does_not_bring_back_a_deleted_run() {
    let (server, stage) = (Server::start(), Stage::default());
    let db = server.connect().await;
    // This user's caller can create the run, but not take its letter out of the outbox.
    let rules = [
        "on",
        ">secret",
        "~*",
        "&*",
        "+@all",
        "-hdel",
        "(~orm:{w* +hdel)",
    ];
    server.run::<()>(&[&["ACL", "SETUSER", "careless"][..], &rules].concat());
    stage.drain::<One>(&db).await;
    let careless = server
        .builder()
        .login("careless", "secret")
        .connect()
        .await
        .unwrap();
    let mut tx = careless.transaction();
    let id = tx.start(One { n: 0 });
    tx.commit().await.unwrap();
    db.run::<One>(id).await.unwrap().delete().await.unwrap();
    assert_eq!(server.keys("*:outbox").len(), 1);
    stage.drain::<One>(&db).await;
    assert_eq!((server.keys("*:outbox").len(), stage.count("only")), (0, 0));
    assert!(server.run::<i64>(&["TTL", &server.keys("*:receipt:*")[0]]) > 0);
}

#[tokio::test]
async fn clearing_a_scope_delivers_the_starts_that_its_transactions_left() {
    let server = Server::start();
    let db = server.connect().await;
    // This user's caller can commit in the scope, but not create a run at the root.
    let rules = ["on", ">secret", "~orm:{[^w]*", "&*", "+@all"];
    server.run::<()>(&[&["ACL", "SETUSER", "tenant"][..], &rules].concat());
    let login = server.builder().login("tenant", "secret");
    let root = login.connect().await.unwrap();
    let scope = root.scope("a");
    let mut tx = scope.transaction();
    tx.create(&scope.table::<Case>(), Case { id: 1 });
    tx.start_with(root.start(One { n: 1 }));
    tx.start(One { n: 2 });
    tx.start_with(scope.scope("b").start(One { n: 3 }));
    tx.commit().await.unwrap();
    let outbox = &server.keys("*:outbox")[0];
    server.run::<()>(&["HSET", outbox, "damaged", "letter"]);
    assert_eq!(db.runs::<One>().count().await.unwrap(), 0);

    db.scope("a").clear().await.unwrap();
    assert_eq!(db.runs::<One>().count().await.unwrap(), 1);
    for scope in [db.scope("a"), db.scope("a").scope("b")] {
        assert_eq!(scope.runs::<One>().count().await.unwrap(), 0);
    }
    assert!(server.keys("*:outbox").is_empty());
}

#[tokio::test]
async fn a_start_in_a_transaction_takes_the_options_of_any_other() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let (db, hour) = (&bed.db, Duration::from_secs(3600));
    let mut tx = db.transaction();
    let urgent = tx.start_with(db.start(One { n: 1 }).priority(3).link("Org", "acme"));
    for n in [2, 3] {
        assert_eq!(tx.start_with(db.start_once("once", One { n })), None);
        assert_eq!(
            tx.start_with(db.start(One { n: 10 * n }).debounce("burst", hour)),
            None
        );
    }
    tx.commit().await.unwrap();
    let linked = db
        .runs::<One>()
        .link("Org", "acme")
        .page()
        .await
        .unwrap()
        .rows;
    assert_eq!((Some(linked[0].id), linked[0].priority), (urgent, 3));
    assert!(!db.start_once("once", One { n: 4 }).await.unwrap().is_new());

    let mut tx = db.transaction();
    tx.start_with(bed.connect().await.start(One { n: 5 }));
    assert!(matches!(tx.commit().await, Err(Error::Refused { .. })));
    stage.drain::<One>(db).await;
    assert_eq!(BTreeSet::from_iter(stage.numbers()), [1, 2, 30].into());
}

#[tokio::test]
async fn a_debounced_start_that_is_delivered_late_does_not_replace_later_inputs() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let start = |n| {
        bed.db
            .start(One { n })
            .debounce("burst", Duration::from_secs(3600))
    };
    start(1).await.unwrap();
    let mut late = bed.db.transaction();
    late.start_with(start(2));
    start(3).await.unwrap();
    late.commit().await.unwrap();
    stage.drain::<One>(&bed.db).await;
    assert_eq!(BTreeSet::from_iter(stage.numbers()), [2, 3].into());
}
