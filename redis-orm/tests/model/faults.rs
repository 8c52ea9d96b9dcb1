//! Cut connections, lost replies, and servers that are full or may evict.

use redis_orm::Error;
use redis_orm::prelude::*;
use testkit::{Proxy, Server};

use crate::fixtures::*;

#[tokio::test]
async fn a_write_cut_at_any_byte_is_applied_whole_or_not_at_all() {
    let server = Server::start();
    let proxy = Proxy::to(&server);
    let direct = server.connect().await.table::<User>();
    direct.create(user(0)).await.unwrap();
    let (before, after) = (user(1), User { id: 1, ..user(2) });
    for (from, to) in [
        (None, Some(&before)),
        (Some(&before), Some(&after)),
        (Some(&before), None),
    ] {
        let mut outcomes = [0, 0];
        for bytes in 1..2000 {
            direct.delete(1).await.unwrap();
            fill(&direct, from.cloned()).await;
            // The last `Db` would hold its writes until the cut one's deadline.
            let users = proxy.connect().await.table::<User>();
            users.upsert(user(0)).await.unwrap();
            let loaded = users.get(1).await.unwrap();
            proxy.cut_after(bytes);
            let result = match (loaded, to) {
                (Some(mut record), Some(to)) => {
                    *record = to.clone();
                    record.save().await
                }
                (None, Some(to)) => users.create(to.clone()).await.map(drop),
                (_, None) => users.delete(1).await.map(drop),
            };
            proxy.heal();
            let stored = direct.get(1).await.unwrap().map(Record::into_inner);
            assert!([from, to].contains(&stored.as_ref()));
            assert_clean(&direct).await;
            outcomes[usize::from(stored.as_ref() == to)] += 1;
            match result {
                Ok(()) => break,
                result => _ = refused!(result, Error::Indeterminate { .. }),
            }
        }
        assert!(outcomes[0] > 100 && outcomes[1] > 0, "{outcomes:?}");
    }
}

#[tokio::test]
async fn a_write_whose_reply_is_lost_is_indeterminate_and_applied_once() {
    let server = Server::start();
    let proxy = Proxy::to(&server);
    let users = proxy.connect().await.table::<User>();
    users.create(user(0)).await.unwrap();
    let add = |user: &mut User| {
        user.age += 1;
        proxy.lose_next_reply();
    };
    refused!(users.modify(0, add).await, Error::Indeterminate { .. });
    assert_eq!(users.all().first().await.unwrap().unwrap().age, 1);
    proxy.lose_next_reply();
    assert_eq!(users.count().await.unwrap(), 1);
    server.run::<()>(&["SCRIPT", "FLUSH"]);
    assert_eq!(users.update(0).add(User::AGE, 1).await.unwrap().age, 2);
}

#[tokio::test]
async fn a_full_server_refuses_writes_whole_and_still_reads_deletes_and_sweeps() {
    let server = Server::start();
    let db = server.connect().await;
    let users = db.table::<User>();
    fill(&users, (0..9).map(user)).await;
    db.scope("a").table().create(user(0)).await.unwrap();
    users.expire(8, MOMENT).await.unwrap();
    gone(&db, &users.key(8)).await;
    server.run::<()>(&["CONFIG", "SET", "maxmemory", "1"]);

    refused!(users.create(user(20)).await, Error::Full { .. });
    refused!(
        users.update(1).set(User::CITY, "Rome").await,
        Error::Full { .. }
    );
    assert_eq!(users.sweep().await.unwrap(), 1);
    assert!(users.delete(0).await.unwrap());
    assert_eq!(users.find(User::CITY.eq("Oslo")).delete().await.unwrap(), 3);
    assert_eq!(users.all().ids().await.unwrap(), [2, 3, 5, 6]);
    assert_eq!(db.scope("a").clear().await.unwrap(), 5);
    assert_clean(&users).await;
}

#[tokio::test]
async fn records_are_not_written_where_they_may_be_evicted() {
    let server =
        |policy| Server::with_args(&["--maxmemory", "100mb", "--maxmemory-policy", policy]);
    let (any, volatile) = (server("allkeys-lru"), server("volatile-lru"));
    refused!(
        any.connect().await.table().create(user(0)).await,
        Error::Evictable { .. }
    );
    let users = volatile.connect().await.table::<User>();
    users.create(user(0)).await.unwrap();
    refused!(
        users.with_ttl(HOUR).create(user(1)).await,
        Error::Evictable { .. }
    );
    refused!(users.expire(0, HOUR).await, Error::Evictable { .. });
    let allowing = async |server: &Server| {
        let db = server.builder().allow_eviction().connect().await.unwrap();
        db.table().with_ttl(HOUR).create(user(2)).await
    };
    allowing(&volatile).await.unwrap();
    refused!(allowing(&any).await, Error::Evictable { .. });
}

#[tokio::test]
async fn a_user_who_may_not_read_the_clock_writes_nothing() {
    let server = Server::start();
    server.run::<()>(&[
        "ACL", "SETUSER", "ann", "on", ">word", "~*", "&*", "+@all", "-time",
    ]);
    let users = server.connect().await.table::<User>();
    users.create(user(0)).await.unwrap();
    let before = server.keys("*");
    if let Ok(db) = server.builder().login("ann", "word").connect().await {
        let limited = db.table::<User>();
        limited.with_ttl(HOUR).create(user(1)).await.unwrap_err();
        limited.expire(0, HOUR).await.unwrap_err();
        db.table().create(task("a")).await.unwrap_err();
    }
    assert_eq!(server.keys("*"), before);
    assert_clean(&users).await;
}

#[tokio::test]
async fn a_record_whose_key_has_the_wrong_type_fails_alone() {
    let (bed, users) = users(40).await;
    let mut records = users.all().list().await.unwrap();
    by_hand::<()>(&bed.db, &["SET", &users.key(20), "text"]).await;
    let saves = records.iter_mut().map(|record| {
        record.age = 99;
        record.save()
    });
    let saves = futures_util::future::join_all(saves).await;
    let upserts = futures_util::future::join_all((0..40).map(|id| users.upsert(user(id)))).await;
    let upserts = upserts.into_iter().map(|result| result.map(drop)).collect();
    for mut results in [saves, upserts] {
        refused!(results.remove(20), Error::Decode { id, .. } if id == "20");
        results.into_iter().for_each(Result::unwrap);
    }
    refused!(users.get(20).await, Error::Decode { id, .. } if id == "20");
    refused!(users.renew(20, HOUR).await, Error::Decode { id, .. } if id == "20");
    refused!(users.all().list().await, Error::Decode { id, .. } if id == "20");
    let left = users.repair().await.unwrap().left;
    assert!(
        matches!(&left[..], [problem] if problem.id == "20"),
        "{left:?}"
    );
    assert!(users.delete(20).await.unwrap());
    assert_clean(&users).await;
}

#[tokio::test]
async fn a_write_that_meets_a_damaged_table_key_writes_nothing() {
    let bed = testkit::Bed::new().await;
    let scope = bed.db.scope("a");
    let (users, tasks) = (scope.table::<User>(), scope.table::<Task>());
    users.create(user(0)).await.unwrap();
    let first = tasks.create(task("a")).await.unwrap();
    let deadlines = sibling(&tasks.key(first.id()), "deadlines");
    by_hand::<()>(&bed.db, &["SET", &deadlines, "text"]).await;
    let before = bed.keys();

    tasks.with_ttl(HOUR).create(task("b")).await.unwrap_err();
    let mut tx = scope.transaction();
    tx.create(&users, user(1));
    tx.delete(first);
    tx.commit().await.unwrap_err();
    assert_eq!(bed.keys(), before);
}
