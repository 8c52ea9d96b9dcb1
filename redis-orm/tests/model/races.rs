//! Many clients on one record.

use futures_util::TryStreamExt;
use futures_util::future::join_all;
use redis_orm::Error;
use redis_orm::prelude::*;
use testkit::Bed;

use crate::fixtures::*;

async fn clients<M: Model>(bed: &Bed, count: usize) -> Vec<Table<M>> {
    join_all((0..count).map(async |_| bed.connect().await.table())).await
}

#[tokio::test]
async fn a_reader_always_finds_a_whole_version() {
    let (bed, users) = users(3).await;
    let reader = bed.connect().await.table::<User>();
    let mut ann = users.update(1).set(User::BIO, "1").await.unwrap();
    let write = async {
        for age in 2..300 {
            (ann.age, ann.bio) = (age, Some(age.to_string()));
            ann.save().await.unwrap();
        }
    };
    let read = async {
        for _ in 0..150 {
            let by_city = reader.find(User::CITY.eq("Oslo")).first().await;
            for found in [reader.get(1).await, by_city] {
                let found = found.unwrap().unwrap();
                assert_eq!(found.bio, Some(found.age.to_string()));
            }
        }
    };
    tokio::join!(write, read);
}

#[tokio::test]
async fn one_of_many_creators_wins_and_one_of_many_replacers_remains() {
    let bed = Bed::new().await;
    let tables = clients::<Task>(&bed, 20).await;
    let created = join_all(tables.iter().map(|tasks| tasks.create(task("build")))).await;
    assert_eq!(created.iter().filter(|result| result.is_ok()).count(), 1);
    assert_eq!(
        created
            .iter()
            .filter(|result| matches!(result, Err(Error::Unique { .. })))
            .count(),
        19
    );
    for replaced in join_all(tables.iter().map(|tasks| tasks.replace(task("build")))).await {
        assert_eq!(replaced.unwrap().removed.len(), 1);
    }
    assert_eq!(tables[0].count().await.unwrap(), 1);
    assert_clean(&tables[0]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn no_update_is_lost() {
    let (bed, users) = users(1).await;
    let tables = clients::<User>(&bed, 5).await;
    let tasks = tables
        .iter()
        .cycle()
        .take(100)
        .cloned()
        .enumerate()
        .map(|(n, users)| {
            tokio::spawn(async move {
                match n % 2 {
                    0 => users.update(0).add(User::AGE, 1).await,
                    _ => users.modify(0, |user| user.age += 1).await,
                }
            })
        });
    for outcome in join_all(tasks).await {
        outcome.unwrap().unwrap();
    }
    assert_eq!(users.get_by(User::ID, 0).await.unwrap().unwrap().age, 100);
    assert_clean(&users).await;
}

#[tokio::test]
async fn a_row_that_stops_matching_midway_is_left_out_and_the_rest_come_once() {
    let (_bed, users) = users(1500).await;
    // Two keys make it sort, so all its candidates are chosen before their records are read.
    let query = users
        .find(User::CITY.eq("Lyon"))
        .order_by(User::CITY.asc())
        .order_by(User::EMAIL.asc());
    let mut expected = query.clone().ids().await.unwrap();
    let mut stream = query.stream();
    let mut seen = vec![stream.try_next().await.unwrap().unwrap().id];
    users
        .update(expected.pop().unwrap())
        .set(User::CITY, "Oslo")
        .await
        .unwrap();
    users.delete(expected.pop().unwrap()).await.unwrap();
    seen.extend(
        stream
            .map_ok(|user| user.id)
            .try_collect::<Vec<_>>()
            .await
            .unwrap(),
    );
    assert_eq!(seen, expected);
}

#[tokio::test]
async fn writes_that_share_a_script_each_get_their_own_outcome() {
    let server = testkit::Server::start();
    let users = server.connect().await.table::<User>();
    let stale = users.create(user(500)).await.unwrap();
    server.run::<()>(&["CONFIG", "RESETSTAT"]);
    let creates = (0..200).map(|id| users.create(User { id, ..user(id / 2) }));
    let created = join_all(creates).await;
    assert!(created.chunks(2).all(|pair| matches!(
        pair,
        [Ok(_), Err(Error::Unique { .. })] | [Err(Error::Unique { .. }), Ok(_)]
    )));
    let scripts: String = server.info("cmdstat_evalsha").unwrap();
    let calls: usize = scripts.split(['=', ',']).nth(1).unwrap().parse().unwrap();
    assert!(calls < 30, "{scripts}");

    let upserts = (0..100).map(|age| {
        users.upsert(User {
            age,
            ..user(600 + u64::from(age) / 4)
        })
    });
    assert!(join_all(upserts).await.iter().all(Result::is_ok));
    // Only the last two collide, so that they meet inside one script.
    let mut records = users.find(User::ID.ge(600)).list().await.unwrap();
    records.extend([stale.clone(), stale]);
    let saves = records.iter_mut().zip(100..).map(|(record, age)| {
        record.age = age;
        record.save()
    });
    assert_eq!(
        join_all(saves)
            .await
            .iter()
            .filter(|outcome| outcome.is_err())
            .count(),
        1
    );
    assert_eq!(users.count().await.unwrap(), 126);
    assert_clean(&users).await;
}
