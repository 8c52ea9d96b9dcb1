use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use redis_orm::prelude::*;
use serde::{Deserialize, Serialize};
use testkit::{Bed, Cluster, eventually};

use crate::origin::*;

#[tokio::test]
async fn a_row_and_an_absence_are_each_loaded_once() {
    let (bed, origin) = (Bed::new().await, Memory::with([product(1, 10)]));
    let (here, there) = (origin.cache(&bed.db), origin.cache(&bed.connect().await));
    for cache in [&here, &here, &there] {
        assert_eq!(
            (price(cache, 1).await, price(cache, 2).await),
            (Some(10), None)
        );
    }
    assert_eq!(origin.loads(), [[1], [2]]);
    let stats = here.clone().stats();
    assert_eq!(
        (stats.hits, stats.misses, stats.loads, stats.errors),
        (2, 2, 2, 0)
    );
}

#[tokio::test]
async fn lifetimes_are_spread_over_the_last_tenth_and_absences_are_brief() {
    let (bed, origin) = (
        Bed::new().await,
        Memory::with((0..20).map(|id| product(id, 1))),
    );
    origin.cache(&bed.db).get_many(0..21).await.unwrap();
    let ttl = async |id| {
        run::<u64>(
            &bed.db,
            &["PTTL", &format!("{}:{{c:Product:{id}}}", bed.prefix)],
        )
        .await
    };
    let mut seconds = HashSet::new();
    for id in 0..20 {
        seconds.insert(ttl(id).await / 1000);
    }
    assert!(
        seconds.len() > 5 && seconds.iter().all(|ttl| (510..600).contains(ttl)),
        "{seconds:?}"
    );
    assert!(ttl(20).await <= 30_000);
}

#[tokio::test]
async fn entries_expire_and_leave_nothing() {
    #[cached(origin = Memory<Brief>, ttl = "50ms")]
    #[derive(Clone, Serialize, Deserialize)]
    struct Brief {
        id: u8,
    }
    let (bed, origin) = (Bed::new().await, Memory::with([Brief { id: 1 }]));
    let cache = origin.cache(&bed.db);
    cache.get_many([1, 2]).await.unwrap();
    eventually("every key is gone", async || bed.keys().is_empty()).await;
    cache.get(&1).await.unwrap();
    assert_eq!(origin.loads().len(), 2);
}

#[tokio::test]
async fn a_batch_loads_exactly_its_misses_and_shares_entries_with_get() {
    let (bed, origin) = (
        Bed::new().await,
        Memory::with((1..=4).map(|id| product(id, id * 10))),
    );
    let cache = origin.cache(&bed.db);
    price(&cache, 1).await;
    let batch = tokio::spawn({
        let cache = cache.clone();
        async move { cache.get_many([1, 2, 2, 9, 3].iter()).await }
    });
    let expected = (1..=3).map(|id| (id, Arc::new(product(id, id * 10))));
    assert_eq!(
        batch.await.unwrap().unwrap(),
        expected.collect::<HashMap<_, _>>()
    );
    assert_eq!(
        (price(&cache, 3).await, price(&cache, 9).await),
        (Some(30), None)
    );
    assert!(cache.get_many(0..0).await.unwrap().is_empty());
    assert_eq!(origin.loads(), [vec![1], vec![2, 9, 3]]);
}

#[tokio::test]
async fn a_large_batch_keeps_each_row_with_its_key() {
    let (bed, origin) = (
        Bed::new().await,
        Memory::with((0..2500).map(|id| product(id, id))),
    );
    let cache = origin.cache(&bed.db);
    for _ in 0..2 {
        let rows = cache.get_many(0..2500).await.unwrap();
        assert!(rows.len() == 2500 && rows.iter().all(|(id, row)| row.price == *id));
    }
    assert_eq!(origin.loads().len(), 1);
}

#[tokio::test]
async fn a_loader_of_the_call_runs_only_on_a_miss() {
    let (bed, origin) = (Bed::new().await, Memory::<Product>::with([]));
    let cache = origin.cache(&bed.db);
    for offered in [5, 6] {
        let row = cache
            .get_with(&1, async { Ok(Some(product(1, offered))) })
            .await
            .unwrap();
        assert_eq!(row.unwrap().price, 5);
    }
    let rows = cache
        .get_many_with([1, 2], async |ids| {
            Ok(ids.into_iter().map(|id| product(id, 7)).collect())
        })
        .await
        .unwrap();
    assert_eq!((rows[&1].price, rows[&2].price), (5, 7));
    assert!(origin.loads().is_empty());
}

#[tokio::test]
async fn the_default_load_many_asks_for_each_key() {
    #[cached(origin = Evens)]
    #[derive(Serialize, Deserialize)]
    struct Even {
        id: u32,
    }
    struct Evens;
    impl Origin<Even> for Evens {
        type Error = Fire;
        async fn load(&self, &id: &u32) -> Result<Option<Even>, Fire> {
            Ok((id % 2 == 0).then_some(Even { id }))
        }
    }
    let rows = Bed::new()
        .await
        .db
        .cache::<Even>(Evens)
        .get_many(0..100)
        .await
        .unwrap();
    assert!(rows.len() == 50 && rows.keys().all(|id| id % 2 == 0));
}

#[tokio::test]
async fn text_in_keys_names_and_scopes_reaches_no_other_entry() {
    #[cached(origin = Memory<Code>, key = ["group", "code"])]
    #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
    struct Code {
        group: String,
        code: String,
    }
    let parts = ["", "a", "a:b", "b", "a}", "{a}", "a}:w", "%3A", "*", "é\n"];
    let keys: Vec<_> = parts
        .iter()
        .flat_map(|a| parts.map(|b| (a.to_string(), b.to_string())))
        .collect();
    let bed = Bed::new().await;
    let origin = Memory::with(
        keys.iter()
            .cloned()
            .map(|(group, code)| Code { group, code }),
    );
    let cache = origin.cache(&bed.db);
    for key in keys.iter().chain(&keys) {
        assert_eq!(
            cache.get(key).await.unwrap().as_deref(),
            origin.row(key).as_ref()
        );
    }
    assert_eq!(origin.loads().len(), keys.len());

    let scoped = Memory::<Code>::with([]).cache(&bed.db.scope("a"));
    assert_eq!(scoped.get(&("a".into(), "b".into())).await.unwrap(), None);
    scoped.clear().await.unwrap();
    bed.db.stored_cache("C*").clear().await.unwrap();
    cache.get_many(keys.clone()).await.unwrap();
    assert_eq!(origin.loads().len(), keys.len());
}

#[tokio::test]
async fn entries_spread_over_a_cluster() {
    let cluster = Cluster::start();
    let db = cluster.servers[0].connect().await;
    Memory::with((0..90).map(|id| product(id, 1)))
        .cache(&db)
        .get_many(0..90)
        .await
        .unwrap();
    assert!(
        cluster
            .servers
            .iter()
            .all(|server| server.keys("*Product*").len() > 10)
    );
}
