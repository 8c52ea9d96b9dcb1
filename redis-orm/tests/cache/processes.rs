use std::future::pending;
use std::path::Path;

use futures_util::future::join_all;
use testkit::{Bed, Child, connect, eventually};

use crate::origin::*;

#[tokio::test]
async fn fifty_callers_in_each_of_three_processes_load_once() {
    if let Some(args) = Child::role() {
        let cache = Memory::<Product>::with([]).cache(&connect(&args[0]).await);
        let load = || async {
            while !Path::new(&args[1]).exists() {
                tokio::time::sleep(std::time::Duration::from_millis(5)).await;
            }
            Ok(Some(product(1, 10)))
        };
        let all_missed = async {
            eventually("all have missed", async || cache.stats().misses == 50).await;
            println!("missed");
        };
        let (rows, ()) = tokio::join!(
            join_all((0..50).map(|_| cache.get_with(&1, load()))),
            all_missed
        );
        assert!(
            rows.into_iter()
                .all(|row| row.unwrap().unwrap().price == 10)
        );
        return println!("loads {}", cache.stats().loads);
    }
    let (bed, dir) = (Bed::new().await, tempfile::tempdir().unwrap());
    let gate = dir.path().join("open");
    let mut children = [(); 3].map(|()| Child::spawn(&[&bed.address(), gate.to_str().unwrap()]));
    for child in &mut children {
        child.expect("missed").await;
    }
    std::fs::write(gate, "").unwrap();
    let mut loads = 0;
    for child in &mut children {
        loads += child.expect("loads").await.parse::<u32>().unwrap();
    }
    assert_eq!(loads, 1);
}

#[tokio::test]
async fn a_killed_loader_is_replaced_when_its_lease_ends() {
    if let Some(args) = Child::role() {
        let db = with_short_leases(connect(&args[0]).await);
        let (products, pets) = (Memory::<Product>::with([]), Memory::<Pet>::with([]));
        let (mut row, mut list) = (products.hold(Point::Read), pets.hold(Point::Read));
        row.catch(price(&products.cache(&db), 1)).await;
        list.catch(names(&pets.cache(&db), 1)).await;
        println!("loading");
        return pending().await;
    }
    let (bed, products, pets) = (
        Bed::new().await,
        Memory::with([product(1, 10)]),
        Memory::with([pet(1, 1, "Rex")]),
    );
    let (product_cache, pet_cache) = (products.cache(&bed.db), pets.cache(&bed.db));
    let mut child = Child::spawn(&[&bed.address()]);
    child.expect("loading").await;
    let read = || {
        tokio::spawn(futures_util::future::join(
            price(&product_cache, 1),
            names(&pet_cache, 1),
        ))
    };
    let waiting = read();
    eventually("both wait", async || {
        product_cache.stats().misses + pet_cache.stats().misses == 2
    })
    .await;
    child.kill();
    assert_eq!(waiting.await.unwrap(), (Some(10), vec!["Rex".to_owned()]));
    read().await.unwrap();
    assert_eq!((products.loads().len(), pets.list_loads()), (1, 1));
}

#[tokio::test]
async fn a_writer_killed_after_its_commit_leaves_no_old_value() {
    if let Some(args) = Child::role() {
        let db = with_short_leases(connect(&args[0]).await);
        let (products, pets) = (Memory::<Product>::with([]), Memory::<Pet>::with([]));
        let (mut row, mut element) = (
            products.hold(Point::AfterCommit),
            pets.hold(Point::AfterCommit),
        );
        row.catch(save(&products.cache(&db), product(1, 20))).await;
        element
            .catch(save(&pets.cache(&db), pet(1, 2, "Max")))
            .await;
        println!("writing");
        return pending().await;
    }
    let (bed, products, pets) = (
        Bed::new().await,
        Memory::with([product(1, 10)]),
        Memory::with([pet(1, 1, "Rex")]),
    );
    let (product_cache, pet_cache) = (products.cache(&bed.db), pets.cache(&bed.db));
    let read = async || {
        (
            price(&product_cache, 1).await,
            names(&pet_cache, 1).await.len(),
        )
    };
    read().await;
    let mut child = Child::spawn(&[&bed.address()]);
    child.expect("writing").await;
    assert_eq!(read().await, (Some(10), 1));
    products.put(product(1, 20));
    pets.put(pet(1, 2, "Max"));
    child.kill();
    assert_eq!(read().await, (Some(20), 2));
    // The intents end with the writer's time-out, and the entries are then cached again.
    for key in bed.keys().iter().filter(|key| key.contains("}:w")) {
        assert!((1..=30_000).contains(&run::<i64>(&bed.db, &["PTTL", key]).await));
        run::<()>(&bed.db, &["DEL", key]).await;
    }
    eventually("both are cached again", async || {
        assert_eq!(read().await, (Some(20), 2));
        product_cache.stats().hits > 0 && pet_cache.stats().hits > 0
    })
    .await;
}
