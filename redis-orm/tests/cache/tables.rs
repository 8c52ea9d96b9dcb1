//! Caches that follow tables, with `reads`.

use std::time::{Duration, SystemTime};

use redis_orm::prelude::*;
use testkit::{Bed, Proxy, Server, eventually};
use tokio::sync::oneshot;

use crate::origin::*;

#[model(unique = "title")]
struct Ticket {
    id: u64,
    title: String,
    minutes: u64,
}

#[model(shards = 4)]
struct Visit {
    id: u64,
}

fn ticket(id: u64, minutes: u64) -> Ticket {
    let title = id.to_string();
    Ticket { id, title, minutes }
}

const HOUR: Duration = Duration::from_secs(3600);

async fn total(db: &Db) -> redis_orm::Result<u64> {
    let tickets = db.table::<Ticket>().all().list().await?;
    let minutes: u64 = tickets.iter().map(|ticket| ticket.minutes).sum();
    Ok(minutes + db.table::<Visit>().count().await? as u64)
}

#[cached(reads = [Ticket, Visit])]
async fn report(db: &Db) -> redis_orm::Result<u64> {
    total(db).await
}

#[cached(reads = [Ticket, Visit], near = 10, ttl = "10h")]
async fn near_report(db: &Db) -> redis_orm::Result<u64> {
    total(db).await
}

#[tokio::test]
async fn every_kind_of_write_drops_the_entry() {
    let bed = Bed::new().await;
    let db = &bed.db.scope("acme");
    let (tickets, visits) = (db.table::<Ticket>(), db.table::<Visit>());
    macro_rules! each_drops_it {
        ($($write:expr;)*) => {$(
            for _ in 0..2 {
                report(db).await.unwrap();
                near_report(db).await.unwrap();
            }
            let before = (report::stats(db).loads, near_report::stats(db).loads);
            let _ = $write.await.unwrap();
            let expected = total(db).await.unwrap();
            for _ in 0..2 {
                let seen = (near_report(db).await.unwrap(), report(db).await.unwrap());
                assert_eq!(seen, (expected, expected), "{}", stringify!($write));
            }
            let after = (report::stats(db).loads, near_report::stats(db).loads);
            assert_eq!(after, (before.0 + 1, before.1 + 1), "{}", stringify!($write));
        )*};
    }
    each_drops_it! {
        tickets.create(ticket(1, 1));
        tickets.create_many((2..9).map(|id| ticket(id, id)));
        tickets.upsert(ticket(1, 10));
        tickets.replace(ticket(2, 20));
        tickets.modify(3, |ticket| ticket.minutes = 30);
        tickets.update(4).add(Ticket::MINUTES, 40);
        async {
            let mut transaction = db.transaction();
            transaction.create(&tickets, ticket(9, 90));
            transaction.commit().await
        };
        tickets.expire(5, HOUR);
        tickets.persist(5);
        tickets.expire_at(5, SystemTime::UNIX_EPOCH);
        tickets.delete(6);
        tickets.find(Ticket::MINUTES.eq(7)).delete();
        visits.create(Visit { id: 1 });
        visits.create(Visit { id: 2 });
        visits.create(Visit { id: 3 });
        visits.delete_all();
        tickets.delete_all();
        async {
            tickets.migrate().await?;
            tickets.create(ticket(1, 1)).await
        };
    }
    db.clear().await.unwrap();
    assert_eq!(bed.keys(), [""; 0]);
    assert_eq!(
        (report(db).await.unwrap(), near_report(db).await.unwrap()),
        (0, 0)
    );
}

#[tokio::test]
async fn an_expiry_drops_the_entry_though_the_server_has_not_noticed_it() {
    let server = Server::with_args(&["--enable-debug-command", "yes"]);
    server.run::<()>(&["DEBUG", "SET-ACTIVE-EXPIRE", "0"]);
    let db = &server.connect().await;
    let tickets = db.table::<Ticket>();
    tickets
        .create_many([ticket(1, 1), ticket(2, 2)])
        .await
        .unwrap();
    for _ in 0..2 {
        near_report(db).await.unwrap();
    }
    tickets.expire(2, Duration::from_millis(500)).await.unwrap();
    for _ in 0..2 {
        report(db).await.unwrap();
        near_report(db).await.unwrap();
    }
    eventually("it expires", async || !tickets.exists(2).await.unwrap()).await;
    let before = near_report::stats(db).loads;
    for _ in 0..2 {
        assert_eq!(
            (near_report(db).await.unwrap(), report(db).await.unwrap()),
            (1, 1)
        );
    }
    // The load's own sweep of the expired record is no change.
    assert!(near_report::stats(db).loads <= before + 1);
}

#[tokio::test]
async fn a_write_during_a_load_outdates_it_even_if_the_table_is_empty_before_and_after() {
    let bed = Bed::new().await;
    let (tickets, cache) = (
        bed.db.table::<Ticket>(),
        bed.db.value_cache::<u8, u64>("sum", HOUR),
    );
    let cache = cache.reads::<Ticket>();
    let load = async {
        tickets.create(ticket(1, 5)).await?;
        let seen = total(&bed.db).await;
        tickets.delete(1).await?;
        seen
    };
    assert_eq!(*cache.get_with(0, load).await.unwrap(), 5);
    assert_eq!(*cache.get_with(0, total(&bed.db)).await.unwrap(), 0);

    let ((loaded, has_loaded), (write, has_written)) = (oneshot::channel(), oneshot::channel());
    let slow = cache.get_with(1, async {
        let seen = total(&bed.db).await;
        loaded.send(()).unwrap();
        has_written.await.unwrap();
        seen
    });
    let (slow, ()) = tokio::join!(slow, async {
        has_loaded.await.unwrap();
        tickets.create(ticket(1, 7)).await.unwrap();
        // This gives the table a version again.
        cache.get_with(2, total(&bed.db)).await.unwrap();
        write.send(()).unwrap();
    });
    assert_eq!(*slow.unwrap(), 0);
    assert_eq!(*cache.get_with(1, total(&bed.db)).await.unwrap(), 7);
}

#[tokio::test]
async fn another_process_drops_the_copy_in_memory_and_a_hit_is_one_round_trip_or_none() {
    let server = Server::start();
    let proxy = Proxy::to(&server);
    let (db, there) = (&proxy.connect().await, server.connect().await);
    report(db).await.unwrap();
    let before = proxy.round_trips();
    report(db).await.unwrap();
    assert_eq!(proxy.round_trips() - before, 1);
    eventually("it is in memory", async || {
        let before = server.sent("mget");
        near_report(db).await.unwrap();
        server.sent("mget") == before
    })
    .await;
    there.table().create(ticket(1, 5)).await.unwrap();
    assert_eq!(report(db).await.unwrap(), 5);
    eventually("it is seen", async || near_report(db).await.unwrap() == 5).await;
}

#[tokio::test]
async fn a_table_pays_only_for_the_first_write_after_it_was_read() {
    let server = Server::start();
    let db = &server.connect().await;
    let tickets = db.table::<Ticket>();
    let unlinks = async |ids: std::ops::Range<u64>| {
        let before = server.sent("unlink");
        for id in ids {
            tickets.create(ticket(id, 1)).await.unwrap();
        }
        server.sent("unlink") - before
    };
    assert_eq!(unlinks(0..5).await, 0);
    report(db).await.unwrap();
    assert!(tickets.check().await.unwrap().is_empty());
    assert_eq!(unlinks(5..10).await, 1);
    for version in server.keys("*:version") {
        assert!(run::<i64>(db, &["TTL", &version]).await > 0);
    }
}

#[tokio::test]
async fn a_loader_is_not_given_a_tables_copy_from_memory() {
    #[model(near = 10)]
    struct Note {
        id: u64,
        text: String,
    }
    #[cached(reads = [Note])]
    async fn text(db: &Db, id: u64) -> redis_orm::Result<Option<String>> {
        Ok(db
            .table::<Note>()
            .get(id)
            .await?
            .map(|note| note.text.clone()))
    }
    let server = Server::start();
    let db = server.connect().await;
    let notes = db.table::<Note>();
    notes
        .create(Note {
            id: 1,
            text: "a".into(),
        })
        .await
        .unwrap();
    eventually("a copy is kept", async || {
        let reads = server.sent("pttl");
        notes.get(1).await.unwrap();
        reads > 0 && server.sent("pttl") == reads
    })
    .await;
    let reads = server.sent("hmget") + server.sent("hgetall");
    assert_eq!(text(&db, 1).await.unwrap().as_deref(), Some("a"));
    assert!(server.sent("hmget") + server.sent("hgetall") > reads);
}
