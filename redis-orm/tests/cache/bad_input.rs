use redis_orm::Error;
use redis_orm::prelude::*;
use serde::{Deserialize, Serialize};
use testkit::{Bed, eventually};

use crate::origin::*;

async fn nothing_is_left(bed: &Bed) {
    eventually("no key is left", async || bed.keys().is_empty()).await;
}

#[tokio::test]
async fn an_origin_that_fails_panics_or_hangs_gives_an_error_and_caches_nothing() {
    #[cached(origin = Memory<Hasty>, timeout = "200ms")]
    #[derive(Debug, Clone, Serialize, Deserialize)]
    struct Hasty {
        id: String,
    }
    let (bed, origin) = (Bed::new().await, Memory::<Hasty>::with([]));
    let cache = origin.cache(&bed.db);
    origin.hold(Point::Read).fail();
    origin.hold(Point::Read).panic();
    let _hang = origin.hold(Point::Read);
    for cause in [
        "the database is on fire",
        "it panicked: the driver has a bug",
        "it did not answer within 200ms",
    ] {
        let error = cache.get("a:b").await.unwrap_err();
        assert_eq!(
            error.to_string(),
            format!("the origin of Hasty failed for \"a:b\": {cause}")
        );
        nothing_is_left(&bed).await;
    }
    assert_eq!(cache.stats().errors, 3);
}

#[tokio::test]
async fn a_row_under_another_key_is_refused() {
    let (bed, products, pets) = (
        Bed::new().await,
        Memory::with([product(1, 10)]),
        Memory::with([pet(1, 1, "Rex")]),
    );
    let (cache, pet_cache) = (products.cache(&bed.db), pets.cache(&bed.db));
    assert_eq!(price(&cache, 2).await, None);
    products.alter(|row| row.id = 2);
    pets.alter(|row| row.owner = 2);
    let twice = cache.get_many_with([3], async |_| Ok(vec![product(3, 1), product(3, 2)]));
    let errors = [
        cache.get(&1).await.err(),
        cache.get_many([1]).await.err(),
        twice.await.err(),
        pet_cache.list(1).await.err(),
    ];
    for error in errors {
        assert!(error.unwrap().to_string().contains("under another key"));
    }
    assert_eq!(cache.save(product(1, 20)).await.unwrap().id, 2);
    assert_eq!(price(&cache, 2).await, Some(20));
}

#[tokio::test]
async fn a_corrupt_entry_is_loaded_again_and_then_cached() {
    let (bed, products, pets) = (
        Bed::new().await,
        Memory::with([product(1, 10)]),
        Memory::with([pet(1, 1, "Rex")]),
    );
    let (cache, pet_cache) = (products.cache(&bed.db), pets.cache(&bed.db));
    let [row, list] = ["Product", "Pet"].map(|name| format!("{}:{{c:{name}:1}}", bed.prefix));
    let (row, list) = (row.as_str(), list.as_str());
    let damages: [[&[&[&str]]; 2]; 5] = [
        [&[], &[]],
        [
            &[&["SETRANGE", row, "6", "garbage"]],
            &[&["HSET", list, "1", "garbage"]],
        ],
        [
            &[&["SETRANGE", row, "0", "2"]],
            &[&["HSET", list, "{list}", "2c"]],
        ],
        [
            &[&["SET", row, "1l"]],
            &[&["HSET", list, "{list}", "1lgarbage"]],
        ],
        [
            &[&["DEL", row], &["LPUSH", row, "x"]],
            &[&["SET", list, "x"]],
        ],
    ];
    for (round, damage) in damages.into_iter().enumerate() {
        for command in damage.concat() {
            run::<()>(&bed.db, command).await;
        }
        let hits = cache.stats().hits + pet_cache.stats().hits;
        for _ in 0..2 {
            assert_eq!(
                (price(&cache, 1).await, names(&pet_cache, 1).await),
                (Some(10), vec!["Rex".to_owned()])
            );
        }
        assert_eq!(
            (products.loads().len(), pets.list_loads()),
            (round + 1, round + 1)
        );
        assert_eq!(cache.stats().hits + pet_cache.stats().hits, hits + 2);
    }
}

#[tokio::test]
async fn what_is_past_a_limit_is_refused() {
    #[cached(origin = Memory<Page>)]
    #[derive(Debug, Clone, Serialize, Deserialize)]
    struct Page {
        id: String,
        text: String,
    }
    let page = |id: &str, size| Page {
        id: id.to_owned(),
        text: "x".repeat(size),
    };
    let (bed, origin) = (Bed::new().await, Memory::with([page("a", 1)]));
    let cache = origin.cache(&bed.db);
    let many = || (0..10_001).map(|n| n.to_string());
    let errors = [
        cache.get(&"k".repeat(4097)).await.err(),
        cache.save(page(&"k".repeat(4097), 1)).await.err(),
        cache.get_many(many()).await.err(),
        cache.delete_many(many()).await.err(),
    ];
    assert!(
        errors
            .iter()
            .all(|error| matches!(error, Some(Error::TooLarge { .. }))),
        "{errors:?}"
    );
    nothing_is_left(&bed).await;
}

#[tokio::test]
async fn a_row_too_large_to_cache_is_served_from_the_origin() {
    let (bed, origin) = (Bed::new().await, Memory::with([pet(1, 1, "Rex")]));
    let (cache, huge) = (origin.cache(&bed.db), "x".repeat(2 << 20));
    assert_eq!(names(&cache, 1).await, ["Rex"]);
    cache.save(pet(1, 2, &huge)).await.unwrap();
    for _ in 0..2 {
        let (lists, loads) = (origin.list_loads(), origin.loads().len());
        assert!(names(&cache, 1).await == ["Rex", &huge]);
        assert_eq!(cache.get_many([(1, 1), (1, 2)]).await.unwrap().len(), 2);
        assert!(cache.get(&(1, 2)).await.unwrap().unwrap().name == huge);
        assert_eq!(
            (origin.list_loads(), origin.loads().len()),
            (lists + 1, loads + 2)
        );
    }

    cache.save(pet(1, 2, "Max")).await.unwrap();
    let lists = origin.list_loads();
    for _ in 0..2 {
        assert_eq!(names(&cache, 1).await, ["Rex", "Max"]);
    }
    assert_eq!(origin.list_loads(), lists + 1);
}

#[tokio::test]
async fn a_key_of_intents_with_the_wrong_type_stops_no_read_or_write() {
    let (bed, origin) = (Bed::new().await, Memory::with([pet(1, 1, "0")]));
    let (cache, list) = (origin.cache(&bed.db), format!("{}:{{c:Pet:1}}", bed.prefix));
    for suffix in [":w", ":w:1"] {
        let damage = async || run::<()>(&bed.db, &["SET", &format!("{list}{suffix}"), "x"]).await;
        cache.clear().await.unwrap();
        damage().await;
        cache.get_many([(1, 1), (2, 1)]).await.unwrap();
        names(&cache, 1).await;

        damage().await;
        origin.put(pet(1, 1, "invalidated"));
        cache.invalidate(&(1, 1)).await.unwrap();
        assert_eq!(names(&cache, 1).await, ["invalidated"]);

        damage().await;
        cache.save(pet(1, 1, "saved")).await.unwrap();
        assert_eq!(names(&cache, 1).await, ["saved"]);
    }
}

#[tokio::test]
async fn a_corrupt_counter_is_reported_and_left_as_it_is() {
    let (bed, origin) = (Bed::new().await, Memory::with([pet(1, 100, "Rex")]));
    let (cache, counter) = (
        origin.cache(&bed.db),
        format!("{}:{{c:Pet:1}}:id", bed.prefix),
    );
    run::<()>(&bed.db, &["SET", &counter, "x"]).await;
    let error = cache.next_id(1).await.unwrap_err();
    assert!(matches!(error, Error::Decode { .. }), "{error}");
    assert_eq!(run::<String>(&bed.db, &["GET", &counter]).await, "x");
}
