use std::collections::BTreeMap;
use std::ffi::CString;
use std::time::Duration;

use redis_orm::{EntryState, Error};
use serde_json::json;
use testkit::Bed;

use crate::origin::*;

#[tokio::test]
async fn a_tool_sees_caches_without_their_types() {
    let (bed, origin) = (
        Bed::new().await,
        Memory::with((0..120).map(|id| product(id, 10))),
    );
    let products = origin.cache(&bed.db);
    products.get_many(0..121).await.unwrap();
    names(&Memory::with([pet(1, 7, "Rex")]).cache(&bed.db), 1).await;
    assert_eq!(bed.db.cache_names().await.unwrap(), ["Pet", "Product"]);

    let stored = bed.db.stored_cache("Product");
    let mut page = stored.page(None::<&str>).await.unwrap();
    let mut keys = std::collections::HashSet::new();
    for _ in 0..1000 {
        keys.extend(page.rows.into_iter().map(|entry| entry.key));
        if page.next.is_none() {
            break;
        }
        page = stored.page(page.next).await.unwrap();
    }
    assert_eq!(keys.len(), 121);
    assert!(matches!(
        stored.page(Some("nonsense")).await,
        Err(Error::Parse { .. })
    ));

    let row = stored.get("7").await.unwrap().unwrap();
    assert_eq!(
        (row.state, row.value),
        (EntryState::Value, Some(json!({"id": 7, "price": 10})))
    );
    assert_eq!(
        stored.get("120").await.unwrap().unwrap().state,
        EntryState::Absent
    );
    assert_eq!(stored.get("7}:w").await.unwrap(), None);
    assert_eq!(
        bed.db.stored_cache("Pet").get("1:{top}").await.unwrap(),
        None
    );
    let list = bed.db.stored_cache("Pet").get("1").await.unwrap().unwrap();
    assert_eq!(
        (list.state, list.value),
        (
            EntryState::List,
            Some(json!({"7": {"owner": 1, "id": 7, "name": "Rex"}}))
        )
    );

    assert!(stored.invalidate("7").await.unwrap() && !stored.invalidate("7").await.unwrap());
    assert_eq!(stored.clear().await.unwrap(), 120);
}

#[tokio::test]
async fn a_value_that_json_cannot_hold_is_shown_all_the_same() {
    type Odd = (
        BTreeMap<u32, bool>,
        BTreeMap<(i8, String), f32>,
        f64,
        CString,
    );
    let bed = Bed::new().await;
    let odd: Odd = (
        [(7, true)].into(),
        [((-1, "a".into()), 0.5)].into(),
        f64::INFINITY,
        c"hi".into(),
    );
    let cache = bed
        .db
        .value_cache::<u8, Odd>("Odd", Duration::from_secs(3600));
    cache.get_with(&1, async { anyhow::Ok(odd) }).await.unwrap();
    let entry = bed.db.stored_cache("Odd").get("1").await.unwrap().unwrap();
    assert_eq!(
        entry.value,
        Some(json!([{"7": true}, {r#"[-1,"a"]"#: 0.5}, "inf", [104, 105]]))
    );
}
