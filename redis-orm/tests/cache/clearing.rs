//! Clearing a cache or its scope under readers and writers.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use testkit::Bed;

use crate::origin::*;

#[tokio::test]
async fn clearing_a_scope_keeps_the_intent_of_a_writer_that_then_dies() {
    let (bed, origin) = (Bed::new().await, Memory::with([product(1, 10)]));
    let scope = bed.db.scope("acme");
    let cache = origin.cache(&scope.scope("eu"));
    let mut hold = origin.hold(Point::BeforeCommit);
    let write = hold.catch(save(&cache, product(1, 20))).await;
    scope.clear().await.unwrap();
    assert_eq!(price(&cache, 1).await, Some(10));
    origin.put(product(1, 20));
    write.abort();
    assert_eq!(price(&cache, 1).await, Some(20));
}

#[tokio::test]
async fn clearing_a_scope_empties_it_and_gives_no_id_again() {
    let (bed, origin) = (Bed::new().await, Memory::with([pet(1, 1, "Rex")]));
    let scope = bed.db.scope("acme");
    let cache = origin.cache(&scope);
    for id in 2..5 {
        assert_eq!(cache.next_id(1).await.unwrap(), id);
        assert_eq!(scope.cache_names().await.unwrap(), ["Pet"]);
        assert!(scope.clear().await.unwrap() >= 2);
        assert_eq!(bed.db.scopes().await.unwrap(), [""; 0]);
    }
    let [counter] = &bed.keys()[..] else {
        panic!("{:?}", bed.keys())
    };
    assert!(run::<i64>(&bed.db, &["TTL", counter]).await > 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn no_read_after_a_clear_is_older_than_it() {
    let (bed, origin) = (Bed::new().await, Memory::with([pet(1, 0, "0")]));
    let (scope, done) = (bed.db.scope("acme"), Arc::new(AtomicBool::new(false)));
    let cache = origin.cache(&scope);
    let rivals = Vec::from_iter((1..=4).map(|id| {
        let (cache, done) = (cache.clone(), done.clone());
        tokio::spawn(async move {
            for _ in (0..100_000).take_while(|_| !done.load(SeqCst)) {
                if id == 1 {
                    cache.save(pet(1, id, "Rex")).await.unwrap();
                }
                names(&cache, 1).await;
                cache.get(&(1, 0)).await.unwrap();
            }
        })
    }));
    for round in 1..20 {
        let name = round.to_string();
        origin.put(pet(1, 0, &name));
        match round % 2 {
            0 => cache.clear().await.unwrap(),
            _ => scope.clear().await.unwrap(),
        };
        assert_eq!(cache.get(&(1, 0)).await.unwrap().unwrap().name, name);
        assert_eq!(names(&cache, 1).await[0], name);
    }
    done.store(true, SeqCst);
    futures_util::future::try_join_all(rivals).await.unwrap();
}
