//! Lifetimes.

use std::time::SystemTime;

use redis_orm::Error;
use redis_orm::prelude::*;
use testkit::Bed;

use crate::fixtures::*;

/// User 0, which stays, and `count` more whose hashes Redis has dropped while nothing touched the table.
async fn with_expired(count: u64) -> (Bed, Table<User>) {
    let (bed, users) = users(1).await;
    fill(&users.with_ttl(MOMENT * 10), (1..=count).map(user)).await;
    gone(&bed.db, &users.key(count)).await;
    (bed, users)
}

#[tokio::test]
async fn expired_records_are_absent_from_whichever_call_comes_first() {
    let tables = futures_util::future::join_all([(); 5].map(|()| with_expired(2))).await;
    assert_eq!(tables[0].1.all().list().await.unwrap().len(), 1);
    assert_eq!(tables[1].1.count().await.unwrap(), 1);
    tables[2].1.create(User { id: 9, ..user(2) }).await.unwrap();
    assert!(!tables[3].1.persist(1).await.unwrap());

    let (bed, users) = &tables[4];
    assert_eq!(users.sweep().await.unwrap(), 2);
    assert_eq!(
        by_hand::<usize>(&bed.db, &["ZCARD", &sibling(&users.key(0), "index")]).await,
        4
    );
    assert_eq!(
        by_hand::<usize>(&bed.db, &["HLEN", &sibling(&users.key(0), "memos")]).await,
        1
    );
    assert_eq!(bed.keys().len(), 5);
    for (_, users) in &tables {
        assert_clean(users).await;
    }
}

#[tokio::test]
async fn a_backlog_of_expired_records_holds_no_value_and_no_id() {
    let (_bed, users) = with_expired(500).await;
    users
        .create(User {
            id: 900,
            ..user(499)
        })
        .await
        .unwrap();
    users
        .create(User {
            id: 498,
            ..user(901)
        })
        .await
        .unwrap();
    assert_eq!(users.ttl(498).await.unwrap(), None);
    assert_clean(&users).await;
    assert_eq!(users.all().offset(1).ids().await.unwrap(), [498, 900]);
}

#[tokio::test]
async fn a_table_whose_records_all_expire_leaves_nothing() {
    let (bed, users) = users(2).await;
    users.with_ttl(HOUR).create(user(2)).await.unwrap();
    users.delete(0).await.unwrap();
    users.expire(1, MOMENT).await.unwrap();
    users.expire(2, MOMENT).await.unwrap();
    nothing_is_left(&bed).await;
}

#[tokio::test]
async fn a_lasting_record_keeps_the_indexes_of_a_table_that_was_to_expire() {
    let (bed, users) = users(0).await;
    let index = sibling(&users.key(0), "index");
    let index_expires = async || by_hand::<i64>(&bed.db, &["PTTL", &index]).await > 0;
    users.with_ttl(HOUR).create(user(1)).await.unwrap();
    assert!(index_expires().await);
    users.persist(1).await.unwrap();
    assert!(!index_expires().await);
    users.expire(1, HOUR).await.unwrap();
    assert!(index_expires().await);
    users.create(user(2)).await.unwrap();
    assert!(!index_expires().await);
}

#[tokio::test]
async fn edits_keep_the_deadline_and_moving_it_is_no_edit() {
    #[model(ttl = "1h")]
    #[derive(Debug)]
    struct Session {
        id: u8,
        hits: u32,
    }
    let bed = Bed::new().await;
    let sessions = bed.db.table::<Session>();
    let deadline = async || by_hand::<u64>(&bed.db, &["PEXPIRETIME", &sessions.key(1)]).await;
    let mut session = sessions.create(Session { id: 1, hits: 0 }).await.unwrap();
    assert!(
        sessions
            .ttl(1)
            .await
            .unwrap()
            .is_some_and(|ttl| ttl <= HOUR && ttl > HOUR / 2)
    );
    assert!(
        sessions
            .expire_at(1, SystemTime::now() + HOUR * 3)
            .await
            .unwrap()
    );
    let before = deadline().await;
    session.hits = 1;
    session.save().await.unwrap();
    sessions.update(1).add(Session::HITS, 1).await.unwrap();
    sessions.upsert(Session { id: 1, hits: 5 }).await.unwrap();
    assert_eq!(deadline().await, before);

    assert_eq!(sessions.renew(1, HOUR * 5).await.unwrap().unwrap().hits, 5);
    assert!(deadline().await > before);
    sessions
        .with_ttl(HOUR)
        .upsert(Session { id: 1, hits: 5 })
        .await
        .unwrap();
    assert!(deadline().await < before);
    assert!(sessions.renew(2, HOUR).await.unwrap().is_none());
    refused!(sessions.ttl(2).await, Error::NotFound { .. });
    assert_clean(&sessions).await;
}

#[tokio::test]
async fn save_does_not_bring_back_an_expired_record() {
    let (bed, users) = users(1).await;
    let mut ann = users.with_ttl(MOMENT).create(user(1)).await.unwrap();
    gone(&bed.db, &users.key(1)).await;
    ann.age += 1;
    refused!(ann.save().await, Error::NotFound { .. });
    assert!(!users.exists(1).await.unwrap());
}

/// Shifts a key's own deadline, as moving its slot does.
async fn drift(db: &Db, key: &str, millis: i64) {
    let deadline: i64 = by_hand(db, &["PEXPIRETIME", key]).await;
    by_hand::<()>(db, &["PEXPIREAT", key, &(deadline + millis).to_string()]).await;
}

#[tokio::test]
async fn a_deadline_that_drifts_a_little_is_no_fault() {
    let (bed, users) = users(0).await;
    fill(&users.with_ttl(HOUR), (0..3).map(user)).await;
    for (id, millis) in [(0, 40), (1, -40), (2, 5000)] {
        drift(&bed.db, &users.key(id), millis).await;
    }
    let problems = users.check().await.unwrap();
    assert_eq!(
        Vec::from_iter(problems.iter().map(|problem| &problem.id)),
        ["2"]
    );
}

#[tokio::test]
async fn a_key_that_outlasts_the_rest_of_its_table_harms_no_later_record() {
    let cases = ["index", "memos", "r:0"].map(async |late| {
        let (bed, users) = users(0).await;
        users.with_ttl(MOMENT * 20).create(user(0)).await.unwrap();
        drift(&bed.db, &sibling(&users.key(0), late), 900).await;
        gone(&bed.db, &sibling(&users.key(0), "deadlines")).await;
        let id = u64::from(late != "r:0");
        users.create(user(id)).await.unwrap();
        assert_eq!(users.all().ids().await.unwrap(), [id], "{late}");
        for name in ["index", "memos", "schema"] {
            assert_eq!(
                by_hand::<i64>(&bed.db, &["PTTL", &sibling(&users.key(0), name)]).await,
                -1
            );
        }
        assert_clean(&users).await;
    });
    futures_util::future::join_all(cases).await;
}

#[tokio::test]
async fn a_write_with_a_lifetime_of_zero_is_refused() {
    let (_bed, users) = users(1).await;
    let fleeting = users.with_ttl(std::time::Duration::ZERO);
    let message = refused!(fleeting.create(user(1)).await, Error::Refused { .. });
    assert!(message.contains("a lifetime of zero"), "{message}");
    refused!(fleeting.upsert(user(0)).await, Error::Refused { .. });
    refused!(fleeting.replace(user(0)).await, Error::Refused { .. });
    assert_eq!(users.all().ids().await.unwrap(), [0]);
    assert_eq!(users.ttl(0).await.unwrap(), None);
}
