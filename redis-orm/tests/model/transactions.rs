//! All or nothing.

use futures_util::future::join_all;
use redis_orm::Error;
use testkit::Bed;

use crate::fixtures::*;

#[tokio::test]
async fn a_commit_applies_every_write_across_models_or_none() {
    let bed = Bed::new().await;
    let scope = bed.db.scope("bank");
    let (users, tasks) = (scope.table::<User>(), scope.table::<Task>());
    let mut ann = users.create(user(1)).await.unwrap();
    let bob = users.create(user(2)).await.unwrap();
    tasks.create(task("taken")).await.unwrap();
    ann.age = 30;
    for name in ["taken", "free"] {
        assert_eq!(users.get(1).await.unwrap().unwrap().age, 1);
        assert_eq!(users.count().await.unwrap(), 2);
        let mut tx = scope.transaction();
        tx.save(&mut ann);
        tx.delete(bob.clone());
        let id = tx.create(&tasks.with_ttl(HOUR), task(name));
        match tx.commit().await {
            Ok(()) => assert!(name == "free" && tasks.ttl(id).await.unwrap().is_some()),
            result => _ = refused!(result, Error::Unique { .. } if name == "taken"),
        }
    }
    assert_eq!(users.all().list().await.unwrap(), [ann.clone()]);
    ann.age = 31;
    ann.save().await.unwrap();
    assert_clean(&users).await;
    assert_clean(&tasks).await;
}

#[tokio::test]
async fn unique_values_can_be_swapped_but_not_shared() {
    let (bed, users) = users(2).await;
    let [mut a, mut b] =
        [users.get(0).await, users.get(1).await].map(|user| user.unwrap().unwrap());
    for (emails, allowed) in [((1, 1), false), ((5, 5), false), ((1, 0), true)] {
        (a.email, b.email) = (email(emails.0), email(emails.1));
        let mut tx = bed.db.transaction();
        tx.save(&mut a);
        tx.save(&mut b);
        assert_eq!(tx.commit().await.is_ok(), allowed);
    }
    assert_eq!(users.get_by(User::EMAIL, email(0)).await.unwrap(), Some(b));
    assert_clean(&users).await;
}

#[tokio::test]
async fn concurrent_transfers_conserve_the_total() {
    let (bed, users) = users(0).await;
    fill(
        &users,
        (0..3).map(|id| User {
            age: 100,
            ..user(id)
        }),
    )
    .await;
    let transfer = async |n: u64| {
        let [mut from, mut to] = [
            users.get(n % 3).await?.unwrap(),
            users.get((n + 1) % 3).await?.unwrap(),
        ];
        (from.age, to.age) = (from.age - n as u32, to.age + n as u32);
        let mut tx = bed.db.transaction();
        tx.save(&mut from);
        tx.save(&mut to);
        tx.commit().await
    };
    let outcomes = join_all((1..10).map(transfer)).await;
    assert!(
        outcomes
            .iter()
            .all(|outcome| matches!(outcome, Ok(()) | Err(Error::Conflict { .. })))
    );
    assert!(outcomes.iter().any(Result::is_ok) && outcomes.iter().any(Result::is_err));
    assert_eq!(
        users
            .all()
            .list()
            .await
            .unwrap()
            .iter()
            .map(|user| user.age)
            .sum::<u32>(),
        300
    );
}

#[tokio::test]
async fn what_cannot_be_atomic_is_refused_untouched() {
    let (bed, users) = users(0).await;
    let other = bed.connect().await.table::<User>();
    for (table, id) in [(&users, 1), (&other, 2)] {
        let mut tx = bed.db.transaction();
        tx.create(&users, user(1));
        tx.upsert(table, user(id));
        refused!(tx.commit().await, Error::Refused { .. });
    }
    assert_eq!(bed.keys(), [""; 0]);

    let mut tx = bed.db.transaction();
    tx.create(&users, user(1));
    tx.create(&bed.db.table(), task("elsewhere"));
    let outcome = tx.commit().await;
    if bed.is_cluster() {
        refused!(outcome, Error::Refused { .. });
        assert_eq!(bed.keys(), [""; 0]);
    } else {
        outcome.unwrap();
    }
}
