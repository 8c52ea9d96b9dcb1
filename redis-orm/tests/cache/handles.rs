//! Making handles, and giving them keys.

use std::sync::Arc;
use std::time::Duration;

use redis_orm::Error;
use redis_orm::prelude::*;
use serde::{Deserialize, Serialize};
use testkit::Bed;

use crate::origin::*;

const MINUTE: Duration = Duration::from_secs(60);

#[tokio::test]
async fn handles_of_one_cache_and_scope_share_their_statistics() {
    let (db, origin) = (Bed::new().await.db, Memory::with([product(1, 10)]));
    let values = |name| db.value_cache::<u8, u8>(name, MINUTE);
    for _ in 0..3 {
        origin.cache(&db).get(1).await.unwrap();
        let load = async { Ok::<_, Fire>(1) };
        values("a").timeout(MINUTE).get_with(1, load).await.unwrap();
    }
    for stats in [origin.cache(&db).stats(), values("a").stats()] {
        assert_eq!((stats.hits, stats.misses), (2, 1));
    }
    for stats in [origin.cache(&db.scope("acme")).stats(), values("b").stats()] {
        assert_eq!((stats.hits, stats.misses), (0, 0));
    }
}

#[tokio::test]
async fn each_handle_loads_from_its_own_origin_and_lets_go_of_it() {
    let db = Bed::new().await.db;
    let [first, second] =
        [10, 20].map(|price| Memory::with([product(1, price), product(2, price)]));
    assert_eq!(price(&first.cache(&db), 1).await, Some(10));
    assert_eq!(price(&second.cache(&db), 2).await, Some(20));
    assert!(first.is_only_handle() && second.is_only_handle());
}

#[tokio::test]
async fn two_types_with_one_default_name_are_told_to_set_one() {
    #[cached(origin = Memory<Product>)]
    #[derive(Debug, Clone, Serialize, Deserialize)]
    struct Product {
        id: u64,
        price: u64,
    }
    let db = Bed::new().await.db;
    let first = Memory::with([product(1, 10)]).cache(&db);
    price(&first, 1).await;
    let second = Memory::<Product>::with([]).cache(&db);
    let commit = async { Ok::<_, Fire>(()) };
    for error in [
        second.get(1).await.err(),
        second.get_many([1]).await.err(),
        second.save(Product { id: 1, price: 0 }).await.err(),
        second.clear().await.err(),
        db.guard().entry(&second, 1).commit(commit).await.err(),
    ] {
        let error = error.expect("the second type is refused");
        assert!(matches!(error, Error::Mismatch { .. }));
        assert!(error.to_string().contains("#[cached(name ="), "{error}");
    }
    assert_eq!(price(&first, 1).await, Some(10));
}

#[tokio::test]
#[allow(
    clippy::needless_borrows_for_generic_args,
    reason = "borrowed keys are what it tests"
)]
async fn a_key_is_given_by_value_or_by_reference() {
    #[cached(origin = Memory<Code>, key = ["group", "number", "code"])]
    #[derive(Clone, Serialize, Deserialize)]
    struct Code {
        group: String,
        number: u8,
        code: String,
    }
    let (db, group) = (Bed::new().await.db, "a:b".to_owned());
    let row = Code {
        group: group.clone(),
        number: 1,
        code: "c".to_owned(),
    };
    let origin = Memory::with([row]);
    let codes = origin.cache(&db);
    let reads = async move {
        let key = (group.clone(), 1, "c".to_owned());
        assert!(codes.get((group.as_str(), 1, "c")).await?.is_some());
        assert!(codes.get((&group, &1, "c")).await?.is_some());
        assert!(codes.get((group, 1, "c")).await?.is_some());
        assert!(codes.get(&key).await?.is_some());
        codes.delete(("a:b", 1, "c")).await?;
        codes.get(key).await
    };
    assert!(tokio::spawn(reads).await.unwrap().unwrap().is_none());
    assert_eq!(origin.loads().len(), 1);

    let texts = db.value_cache::<String, u8>("texts", MINUTE);
    let offer = async |value| Ok::<_, Fire>(value);
    let read = [
        texts.get_with("a", offer(1)).await,
        texts.get_with("a".to_owned(), offer(2)).await,
        texts.get_with(&"a".to_owned(), offer(3)).await,
    ];
    assert_eq!(read.map(Result::unwrap), [1; 3].map(Arc::new));
}
