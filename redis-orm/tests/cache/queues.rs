//! Readers that wait for each other's loads, above all while Redis is down.

use std::future::pending;
use std::pin::pin;
use std::sync::Mutex;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::try_join_all;
use redis_orm::prelude::*;
use testkit::{Bed, Server, eventually, within};

use crate::origin::*;

/// A `Db` that knows that its server is gone, so that a read goes to the origin at its first poll.
pub async fn cut_off() -> Db {
    let mut server = Server::start();
    let db = server.connect().await;
    server.kill();
    let cache = Memory::with([product(0, 0)]).cache(&db.scope("probe"));
    eventually("reads do not wait", async || {
        price(&cache, 0).now_or_never().is_some()
    })
    .await;
    db
}

/// Polls `call` once, and gives whether it has yet to end.
pub fn waits(call: &mut (impl Future + Unpin)) -> bool {
    call.now_or_never().is_none()
}

#[tokio::test]
async fn readers_do_not_wait_for_one_leader_after_another_to_give_up() {
    let cache = Memory::<Product>::with([]).cache(&cut_off().await);
    let started = Mutex::new(Vec::new());
    let load = async |reader| {
        started.lock().unwrap().push(reader);
        pending().await
    };
    let mut reads: Vec<_> = (0..10)
        .map(|reader| Box::pin(cache.get_with(&1, load(reader))))
        .collect();
    for _ in 0..5 {
        for read in &mut reads {
            assert!(waits(read));
        }
        drop(reads.remove(0));
        tokio::task::yield_now().await;
    }
    assert_eq!(*started.lock().unwrap(), Vec::from_iter(0..10));
}

#[tokio::test]
async fn a_batch_that_waits_for_one_key_holds_up_no_other() {
    let origin = Memory::with([product(1, 10), product(9, 90)]);
    let cache = origin.cache(&cut_off().await);
    let mut hold = origin.hold(Point::Read);
    let slow = hold.catch(price(&cache, 9)).await;
    let mut batch = pin!(cache.get_many([1, 9]));
    assert!(waits(&mut batch));
    assert_eq!(price(&cache, 1).now_or_never(), Some(Some(10)));
    hold.go();
    assert_eq!(
        (slow.await.unwrap(), batch.await.unwrap().len()),
        (Some(90), 2)
    );
}

#[tokio::test]
async fn the_failure_of_a_batch_is_not_that_of_each_of_its_keys() {
    let origin = Memory::with([product(1, 10), product(2, 20)]);
    let cache = origin.cache(&cut_off().await);
    let (first, second) = (origin.hold(Point::Read), origin.hold(Point::Read));
    let mut early = pin!(cache.get_many([1, 2]));
    let (mut batch, mut one) = (pin!(cache.get_many([1, 2])), pin!(cache.get(&1)));
    assert!(waits(&mut early));
    assert!(waits(&mut batch) && waits(&mut one));
    first.go();
    second.fail();
    early.await.unwrap();
    assert!(batch.await.is_err());
    assert_eq!(one.await.unwrap().unwrap().price, 10);
}

#[tokio::test]
async fn a_key_that_a_batch_leaves_out_is_still_loaded_by_its_own_reader() {
    let db = cut_off().await;
    let cache = db.value_cache::<u8, u8>("sums", Duration::from_secs(60));
    let mut early = Box::pin(cache.get_with(&1, pending::<Result<_, Fire>>()));
    let mut batch = pin!(cache.get_many_with([1], async |_| Ok::<_, Fire>([])));
    let mut one = pin!(cache.get_with(&1, async { Ok::<_, Fire>(7) }));
    assert!(waits(&mut early));
    assert!(waits(&mut batch) && waits(&mut one));
    drop(early);
    assert!(batch.await.unwrap().is_empty());
    assert_eq!(*within("it loads", one).await.unwrap(), 7);
}

#[tokio::test]
async fn the_loader_of_a_batch_may_read_a_key_of_that_batch() {
    let bed = Bed::new().await;
    for db in [bed.db.clone(), cut_off().await] {
        let cache = &db.value_cache::<u8, u8>("depths", Duration::from_secs(60));
        let load = |_| async move {
            let parent = *cache.get_with(&0, async { Ok::<_, Fire>(0) }).await?;
            Ok::<_, redis_orm::Error>([(0, parent), (1, parent + 1)])
        };
        assert_eq!(*cache.get_many_with([0, 1], load).await.unwrap()[&1], 1);
    }
}

#[tokio::test]
async fn loaders_that_read_their_own_cache_do_not_wait_for_each_others_places() {
    let db = cut_off().await;
    let cache = &db.value_cache::<u16, u16>("depths", Duration::from_secs(60));
    let reads = (0..100).map(|key| async move {
        let load = async {
            tokio::task::yield_now().await;
            let parent = cache.get_with(&1000, async { Ok::<_, Fire>(0) }).await?;
            Ok::<_, redis_orm::Error>(*parent + 1)
        };
        cache.get_with(&key, load).await
    });
    assert_eq!(try_join_all(reads).await.unwrap().len(), 100);
}

#[tokio::test]
async fn handles_share_a_load_but_not_the_failure_of_one_origin() {
    let db = cut_off().await;
    let [broken, sound] = [(); 2].map(|()| Memory::with([product(1, 10)]));
    let (a, b, c) = (broken.cache(&db), sound.cache(&db), sound.cache(&db));
    let (first, second) = (broken.hold(Point::Read), broken.hold(Point::Read));
    let (mut early, mut failing) = (pin!(a.get(1)), pin!(a.get(1)));
    let (mut other, mut third) = (pin!(b.get(1)), pin!(c.get(1)));
    assert!(waits(&mut early) && waits(&mut failing) && waits(&mut other) && waits(&mut third));
    first.go();
    second.fail();
    early.await.unwrap();
    assert!(failing.await.is_err());
    assert_eq!(other.await.unwrap(), third.await.unwrap());
    assert_eq!(sound.loads().len(), 1);
}
