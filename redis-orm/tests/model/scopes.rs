//! Clearing a scope that is in use.

use redis_orm::Error;
use redis_orm::prelude::*;
use testkit::Bed;

use crate::fixtures::*;

#[model(shards = 4)]
struct Hit {
    id: u64,
}

#[tokio::test]
async fn a_write_that_races_with_clear_is_whole_or_gone() {
    let race = Race::new().await;
    let scopes = [race.theirs.scope("a"), race.theirs.scope("a").scope("b")];
    for scope in &scopes {
        fill(&scope.table(), (0..1500).map(user)).await;
        fill(&scope.table(), (0..50).map(|id| Hit { id })).await;
    }
    let mut next = 1500;
    let write = async || {
        for scope in &scopes {
            scope.table().create(user(next)).await.unwrap();
            scope.table().create(Hit { id: next }).await.unwrap();
            let users = scope.table::<User>();
            let old = users.find(User::ID.lt(1500)).limit(1).ids().await.unwrap();
            for id in old {
                assert!(
                    users.exists(id).await.unwrap(),
                    "an entry outlived its record"
                );
            }
        }
        next += 1;
    };
    race.run(write, race.ours.scope("a").clear()).await.unwrap();
    for scope in &scopes {
        let users = scope.table::<User>();
        let found = users.get_many(0..next).await.unwrap();
        let ids = Vec::from_iter(found.iter().flatten().map(|user| user.id));
        assert!(!ids.is_empty() && ids[0] >= 1500, "{ids:?}");
        assert_eq!(users.all().ids().await.unwrap(), ids);
        for id in ids {
            refused!(
                users.create(User { id: 0, ..user(id) }).await,
                Error::Unique { .. }
            );
        }
        assert_clean(&users).await;
        assert_clean(&scope.table::<Hit>()).await;
        let listed = scope.tables().await.unwrap();
        let counts = Vec::from_iter(listed.iter().map(|table| table.records));
        let hits = scope.table::<Hit>().count().await.unwrap();
        assert_eq!(counts, [hits, users.count().await.unwrap()]);
    }
}

#[tokio::test]
async fn clear_leaves_nothing_of_migrated_sharded_and_expired_tables() {
    let bed = Bed::new().await;
    for scope in [bed.db.scope("a"), bed.db.scope("a").scope("b:{c}")] {
        let users = scope.table::<User>();
        users.migrate().await.unwrap();
        users.create(user(0)).await.unwrap();
        users.with_ttl(MOMENT).create(user(1)).await.unwrap();
        fill(&scope.table(), (0..20).map(|id| Hit { id })).await;
        scope.table::<Task>().migrate().await.unwrap();
        gone(&bed.db, &users.key(1)).await;
    }
    let keys = bed.keys().len();
    assert_eq!(bed.db.scope("a").clear().await.unwrap(), keys);
    assert_eq!(bed.keys(), [""; 0]);
}

#[tokio::test]
async fn clear_removes_the_runs_of_nested_scopes_before_any_record() {
    struct Idle;
    impl Job for Idle {
        type Output = ();

        async fn perform(self, _: &JobContext) -> JobResult {
            Ok(())
        }
    }
    workflow! {
        Chore();
        run Idle;
    }
    let race = Race::new().await;
    let (top, nested) = (race.theirs.scope("a"), race.theirs.scope("a").scope("w"));
    let users = top.table::<User>();
    fill(&users, (0..9).map(user)).await;
    let run = nested.start(Chore {}).await.unwrap();
    let rates = nested.value_cache::<u8, u8>("rates", HOUR);
    let rate = async { Ok::<_, std::io::Error>(1) };
    rates.get_with(1, rate).await.unwrap();
    let watch = async || {
        let has_records = users.count().await.unwrap() == 9;
        assert!(has_records || run.status().await.is_err());
    };
    race.run(watch, race.ours.scope("a").clear()).await.unwrap();
    assert_eq!(race.theirs.scopes().await.unwrap(), [""; 0]);
}

#[tokio::test]
async fn a_sharded_table_that_is_written_during_clear_stays_listed() {
    let (race, mut survivors) = (Race::new().await, 0);
    let scope = race.theirs.scope("a");
    let hits = scope.table::<Hit>();
    let id = (0..99).find(|id| hits.key(id).contains(":3}")).unwrap();
    for moment in 0..16 {
        fill(&hits, (100..110).map(|id| Hit { id })).await;
        let mut trips = 0;
        let write = async || {
            if trips == moment {
                hits.create(Hit { id }).await.unwrap();
            }
            trips += 1;
        };
        race.run(write, race.ours.scope("a").clear()).await.unwrap();
        let listed = scope.tables().await.unwrap();
        let records = usize::from(hits.delete(id).await.unwrap());
        assert_eq!(
            listed.iter().map(|table| table.records).sum::<usize>(),
            records,
            "{moment}"
        );
        survivors += records;
    }
    assert!(survivors > 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_transaction_that_races_with_clear_is_whole_or_gone() {
    #[model]
    struct Debit {
        id: u32,
    }
    #[model]
    struct Credit {
        id: u32,
    }
    let bed = Bed::new().await;
    let bank = bed.db.scope("bank");
    let (debits, credits) = (bank.table::<Debit>(), bank.table::<Credit>());
    for round in 0..5 {
        let mut ids = round * 100_000..(round + 1) * 100_000;
        let mut book = async || {
            let (id, mut transaction) = (ids.next().unwrap(), bank.transaction());
            transaction.create(&debits, Debit { id });
            transaction.create(&credits, Credit { id });
            transaction.commit().await.unwrap();
        };
        book().await;
        let scope = bank.clone();
        let clearing = tokio::spawn(async move { scope.clear().await });
        while !clearing.is_finished() {
            book().await;
        }
        clearing.await.unwrap().unwrap();
        assert_eq!(
            debits.all().ids().await.unwrap(),
            credits.all().ids().await.unwrap()
        );
    }
}

#[tokio::test]
async fn clear_removes_a_table_whose_own_keys_were_overwritten() {
    let bed = Bed::new().await;
    let scope = bed.db.scope("a");
    for name in ["schema", "memos", "index", "deadlines"] {
        let users = scope.table::<User>();
        fill(&users, (0..3).map(user)).await;
        by_hand::<()>(&bed.db, &["SET", &users.key(0).replace("r:0", name), "x"]).await;
        scope.clear().await.unwrap();
        nothing_is_left(&bed).await;
    }
}

#[model]
struct Owner {
    id: u32,
}

#[model]
struct Lamp {
    id: u32,
    is_on: bool,
    #[field(on_delete = "cascade")]
    owner: Option<Ref<Owner>>,
}

fn lamp() -> Lamp {
    Lamp {
        id: 1,
        is_on: true,
        owner: None,
    }
}

/// The key that holds up the transactions of the scope `a`, and its writes to tables with relations.
const HOLD: &str = "orm:{/a}:m:clearing";

#[tokio::test]
async fn a_transaction_waits_for_the_clearing_of_any_of_its_scopes() {
    let server = testkit::Server::start();
    let db = server.connect().await;
    let (owners, lamps) = (db.table::<Owner>(), db.scope("a").table::<Lamp>());
    server.run::<()>(&["SET", HOLD, "held"]);
    let mut tx = db.transaction();
    tx.create(&owners, Owner { id: 1 });
    tx.create(&lamps, lamp());
    let mut commit = std::pin::pin!(tx.commit());
    let ended = testkit::pause_when(
        || server.sent("evalsha") + server.sent("eval") > 8,
        commit.as_mut(),
    )
    .await;
    assert!(ended.is_none(), "{ended:?}");
    assert_eq!(owners.count().await.unwrap(), 0);
    server.run::<()>(&["DEL", HOLD]);
    commit.await.unwrap();
}

#[tokio::test]
async fn an_update_that_was_given_up_while_it_shared_a_save_does_not_undo_a_later_write() {
    let server = testkit::Server::start();
    let lamps = server.connect().await.scope("a").table::<Lamp>();
    lamps.create(lamp()).await.unwrap();
    server.run::<()>(&["SET", HOLD, "held"]);
    // The second shares a save, and both are sent again after longer and longer pauses.
    let switch_off = || lamps.update(1).set(Lamp::IS_ON, false).into_future();
    let (sent, mut both) = (
        server.sent("evalsha"),
        Box::pin(futures_util::future::join(switch_off(), switch_off())),
    );
    assert!(
        testkit::pause_when(|| server.sent("evalsha") > sent + 14, both.as_mut())
            .await
            .is_none()
    );
    drop(both);
    server.run::<()>(&["DEL", HOLD]);
    lamps.modify(1, |lamp| lamp.is_on = true).await.unwrap();
    // Only the passing of time can show that nothing happens in it.
    tokio::time::sleep(std::time::Duration::from_millis(300)).await;
    assert!(lamps.get(1).await.unwrap().unwrap().is_on);
}
