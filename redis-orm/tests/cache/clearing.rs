//! Clearing a cache or its scope under readers and writers.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use testkit::Bed;

use crate::origin::*;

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
