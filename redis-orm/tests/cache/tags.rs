//! Dropping many entries by a part of their keys.

use std::sync::Arc;
use std::time::Duration;

use redis_orm::prelude::*;
use serde::{Deserialize, Serialize};
use testkit::{Bed, Proxy, Server, eventually};

use crate::origin::*;

macro_rules! rows {
    ($($name:ident: $($option:ident = $value:tt),*;)*) => {$(
        #[cached(origin = Memory<$name>, $($option = $value),*)]
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
        struct $name { org: u64, id: u64, value: u64 }

        impl From<(u64, u64, u64)> for $name {
            fn from((org, id, value): (u64, u64, u64)) -> Self {
                Self { org, id, value }
            }
        }
    )*};
}
rows! {
    Seat: key = ["org", "id"], tags = ["org", "id"];
    Member: list_by = "org", tags = "org";
    NearSeat: key = ["org", "id"], tags = ["org"], near = 100;
}

fn seats() -> Memory<Seat> {
    Memory::with([(1, 1, 0), (1, 2, 0), (2, 1, 0)].map(Seat::from))
}

fn value(cache: &Cache<Seat>, key: (u64, u64)) -> impl Future<Output = u64> + use<> {
    let cache = cache.clone();
    async move { cache.get(key).await.unwrap().unwrap().value }
}

#[cached(tags = ["org"])]
async fn headcount(_db: &Db, #[skip] now: u64, month: &str, org: &str) -> Result<u64, Fire> {
    Ok(now + month.len() as u64 * org.len() as u64)
}

#[tokio::test]
async fn a_tag_drops_its_entries_in_every_cache_of_the_scope_and_no_others() {
    let (bed, origin) = (Bed::new().await, seats());
    let members = Memory::with([Member::from((1, 1, 0))]);
    let (db, scope) = (&bed.db, bed.db.scope("acme"));
    let (cache, scoped, list) = (origin.cache(db), origin.cache(&scope), members.cache(db));
    let notes = db.value_cache::<u8, u64>("notes", Duration::from_secs(600));
    let notes = notes.tag("org", 1);
    let read = async |now: u64| {
        let batch = cache.get_many([(1, 1), (1, 2), (2, 1)]).await.unwrap();
        [
            batch[&(1, 1)].value,
            batch[&(1, 2)].value,
            list.get((1, 2)).await.unwrap().map_or(0, |row| row.value),
            list.list(1).await.unwrap()[0].value,
            headcount(db, now, "", "1").await.unwrap(),
            *notes
                .get_with(0, async { Ok::<_, Fire>(now) })
                .await
                .unwrap(),
            batch[&(2, 1)].value,
            value(&scoped, (1, 1)).await,
        ]
    };
    list.list(1).await.unwrap();
    assert_eq!(read(0).await, [0; 8]);
    for (org, id) in [(1, 1), (1, 2), (2, 1)] {
        origin.put((org, id, 1).into());
        members.put((org, id, 1).into());
    }
    assert_eq!(read(1).await, [0; 8]);
    bed.connect().await.invalidate_tag("org", 1).await.unwrap();
    assert_eq!(read(1).await, [1, 1, 1, 1, 1, 1, 0, 0]);
    assert_eq!((read(2).await[4], members.list_loads()), (1, 2));
    assert!(db.invalidate_stored_tag("id", "1").await.unwrap());
    assert_eq!(value(&cache, (2, 1)).await, 1);
    let shown = db.stored_cache("Seat").get("2:1").await.unwrap().unwrap();
    assert_eq!(shown.value.unwrap()["value"], 1);
}

#[tokio::test]
async fn a_load_or_a_write_that_was_under_way_stores_nothing_that_outlives_the_tag() {
    for point in [Point::Read, Point::AfterCommit] {
        let (bed, origin) = (Bed::new().await, seats());
        let (cache, mut hold) = (origin.cache(&bed.db), origin.hold(point));
        let (load, write) = (value(&cache, (1, 1)), save(&cache, (1, 1, 5).into()));
        let slow = hold.catch(async move {
            match point {
                Point::Read => drop(load.await),
                _ => write.await.unwrap(),
            }
        });
        let slow = slow.await;
        origin.put((1, 1, 9).into());
        bed.db.invalidate_tag("org", 1).await.unwrap();
        // This gives the tag a version again.
        value(&cache, (1, 2)).await;
        hold.go();
        slow.await.unwrap();
        assert_eq!(value(&cache, (1, 1)).await, 9, "{point:?}");
    }
}

#[tokio::test]
async fn a_guard_keeps_a_tag_uncached_even_if_its_writer_dies_after_the_commit() {
    let (bed, origin) = (Bed::new().await, seats());
    let cache = origin.cache(&bed.db);
    value(&cache, (1, 1)).await;
    let (mut hold, own, db) = (
        origin.hold(Point::BeforeCommit),
        origin.clone(),
        bed.db.clone(),
    );
    let write = async move { db.guard().tag("org", 1).commit(own.commit(|| ())).await };
    let write = hold.catch(write).await;
    assert_eq!(value(&cache, (1, 1)).await, 0);
    origin.put((1, 1, 1).into());
    write.abort();
    assert_eq!(value(&cache, (1, 1)).await, 1);
}

#[tokio::test]
async fn a_tags_key_expires_and_losing_it_causes_only_misses() {
    let (bed, origin) = (Bed::new().await, seats());
    let (cache, tag) = (
        origin.cache(&bed.db),
        format!("{}:{{ct:org:1}}", bed.prefix),
    );
    let damages: [&[&str]; 3] = [&["DEL", &tag], &["SET", &tag, ""], &["LPUSH", &tag, "x"]];
    for (damage, round) in damages.into_iter().zip(1..) {
        value(&cache, (1, 1)).await;
        assert!((600..1300).contains(&run::<i64>(&bed.db, &["TTL", &tag]).await));
        origin.put((1, 1, round).into());
        run::<()>(&bed.db, &["DEL", &tag]).await;
        run::<()>(&bed.db, damage).await;
        assert_eq!(value(&cache, (1, 1)).await, round);
    }
    assert_eq!((value(&cache, (1, 1)).await, origin.loads().len()), (3, 4));

    let scope = bed.db.scope("acme");
    value(&origin.cache(&scope), (1, 1)).await;
    scope.clear().await.unwrap();
    assert_eq!(bed.db.scopes().await.unwrap(), [""; 0]);
}

#[tokio::test]
async fn a_hit_is_one_round_trip_and_so_is_dropping_a_tag() {
    let (server, origin) = (Server::start(), seats());
    let proxy = Proxy::to(&server);
    let db = proxy.connect().await;
    let cache = origin.cache(&db);
    db.invalidate_tag("org", 1).await.unwrap();
    cache.get_many((0..500).map(|id| (1, id))).await.unwrap();
    cache.save((1, 1, 7).into()).await.unwrap();
    let before = proxy.round_trips();
    assert_eq!(value(&cache, (1, 1)).await, 7);
    let (sent, keys) = (proxy.bytes_sent(), server.run::<u64>(&["DBSIZE"]));
    db.invalidate_tag("org", 1).await.unwrap();
    assert_eq!(proxy.round_trips() - before, 2);
    assert!(proxy.bytes_sent() - sent < 300);
    assert_eq!(server.run::<u64>(&["DBSIZE"]), keys - 1);
}

#[tokio::test]
async fn a_tag_drops_copies_in_memory() {
    let (bed, origin) = (Bed::new().await, Memory::with([NearSeat::from((1, 1, 0))]));
    let (cache, there) = (origin.cache(&bed.db), bed.connect().await);
    let read = async || cache.get((1, 1)).await.unwrap().unwrap();
    for round in 1..7 {
        eventually("it is in memory", async || {
            Arc::ptr_eq(&read().await, &read().await)
        })
        .await;
        origin.put((1, 1, round).into());
        if round % 2 == 0 {
            bed.db.invalidate_tag("org", 1).await.unwrap();
        } else {
            there.invalidate_tag("org", 1).await.unwrap();
            let seen = eventually("it is seen", async || read().await.value == round);
            tokio::time::timeout(Duration::from_secs(15), seen)
                .await
                .unwrap();
        }
        assert_eq!(read().await.value, round);
    }
}

#[tokio::test]
async fn a_late_absence_does_not_remove_a_row_from_a_list_with_a_newer_version() {
    let (bed, origin) = (Bed::new().await, Memory::<Member>::with([]));
    let (cache, mut hold) = (origin.cache(&bed.db), origin.hold(Point::AfterCommit));
    let writer = cache.clone();
    let delete = hold.catch(async move { writer.delete((1, 1)).await }).await;
    origin.put((1, 1, 0).into());
    bed.db.invalidate_tag("org", 1).await.unwrap();
    cache.list(1).await.unwrap();
    hold.go();
    delete.await.unwrap().unwrap();
    assert_eq!(cache.list(1).await.unwrap().len(), 1);
}
