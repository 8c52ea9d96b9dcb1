use std::time::Duration;

use serde::{Deserialize, Serialize};
use testkit::Bed;

use crate::origin::Fire;

const MINUTE: Duration = Duration::from_secs(60);

async fn fetch<V>(value: V) -> Result<V, Fire> {
    Ok(value)
}

#[tokio::test]
async fn a_value_is_loaded_once_until_it_is_written_or_dropped() {
    let rates = Bed::new()
        .await
        .db
        .value_cache::<String, f64>("rates", MINUTE);
    let rate = async |offered| *rates.get_with("EUR/USD", fetch(offered)).await.unwrap();
    assert_eq!((rate(1.1).await, rate(1.2).await), (1.1, 1.1));
    rates.save_with("EUR/USD", fetch(1.3)).await.unwrap();
    assert_eq!(rate(1.4).await, 1.3);
    rates.invalidate("EUR/USD").await.unwrap();
    assert_eq!(rate(1.5).await, 1.5);
    rates.clear().await.unwrap();
    assert_eq!((rate(1.6).await, rates.stats().loads), (1.6, 3));
}

#[tokio::test]
async fn a_key_that_a_batch_left_out_can_still_be_loaded() {
    let sums = Bed::new()
        .await
        .db
        .value_cache::<(u8, u8), u8>("sums", MINUTE);
    let found = sums
        .get_many_with([(1, 2), (3, 4)], |_| fetch([((1, 2), 3)]))
        .await
        .unwrap();
    assert_eq!((found.len(), *found[&(1, 2)]), (1, 3));
    assert_eq!(*sums.get_with(&(1, 2), fetch(0)).await.unwrap(), 3);
    assert_eq!(*sums.get_with(&(3, 4), fetch(7)).await.unwrap(), 7);
}

#[tokio::test]
async fn a_value_written_for_other_fields_is_a_miss() {
    #[derive(Serialize, Deserialize)]
    struct Old {
        a: u8,
    }
    #[derive(Serialize, Deserialize)]
    struct New {
        a: u8,
        b: Option<u8>,
    }
    let db = Bed::new().await.db;
    db.value_cache::<u8, Old>("x", MINUTE)
        .get_with(&1, fetch(Old { a: 1 }))
        .await
        .unwrap();
    let new = db.value_cache::<u8, New>("x", MINUTE);
    assert_eq!(
        new.get_with(&1, fetch(New { a: 1, b: Some(2) }))
            .await
            .unwrap()
            .b,
        Some(2)
    );
}

#[tokio::test]
async fn any_lifetime_is_accepted() {
    let db = Bed::new().await.db;
    for (name, ttl, second) in [("none", Duration::ZERO, 2), ("endless", Duration::MAX, 1)] {
        let cache = db.value_cache::<u8, u8>(name, ttl);
        cache.get_with(&1, fetch(1)).await.unwrap();
        assert_eq!(
            (
                *cache.get_with(&1, fetch(2)).await.unwrap(),
                cache.stats().errors
            ),
            (second, 0)
        );
    }
}

#[tokio::test]
async fn a_value_cache_takes_a_time_out_of_its_own() {
    let bed = Bed::new().await;
    let cache = bed.db.value_cache::<u8, u8>("slow", MINUTE);
    let cache = cache.timeout(Duration::from_millis(10));
    let load = std::future::pending::<std::io::Result<u8>>();
    let error = cache.get_with(&1, load).await.unwrap_err();
    let cause = std::error::Error::source(&error).unwrap().to_string();
    assert!(cause.contains("within 10ms"), "{cause}");
}

#[tokio::test]
async fn a_key_whose_json_is_that_of_another_key_is_refused() {
    let db = Bed::new().await.db;
    let cache = db.value_cache::<Option<Option<u8>>, u8>("patches", MINUTE);
    assert_eq!(*cache.get_with(&None, fetch(1)).await.unwrap(), 1);
    let error = cache.get_with(&Some(None), fetch(2)).await.unwrap_err();
    assert!(matches!(error, redis_orm::Error::Encode { .. }), "{error}");
}
