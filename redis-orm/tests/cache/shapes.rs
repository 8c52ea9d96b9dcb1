use std::collections::{BTreeMap, HashSet};

use redis_orm::prelude::*;
use serde::{Deserialize, Serialize};
use testkit::Bed;

use crate::origin::*;

macro_rules! versions {
    ($($name:ident [$($option:tt)*] { $($fields:tt)* })*) => {$(
        #[cached(origin = Memory<$name>, name = "Size", $($option)*)]
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
        struct $name { id: u8, $($fields)* }
    )*};
}
versions! {
    Old [] { width: u32, height: u32 }
    Swapped [] { height: u32, width: u32 }
    Grown [] { width: u32, height: u32, depth: Option<u32> }
    Rekeyed [key = "width"] { width: u32, height: u32 }
    Bumped [version = 2] { width: u32, height: u32 }
}

const OLD: Old = Old {
    id: 1,
    width: 3,
    height: 4,
};

#[tokio::test]
async fn swapping_two_fields_does_not_swap_their_values() {
    let bed = Bed::new().await;
    Memory::with([OLD]).cache(&bed.db).get(&1).await.unwrap();
    let swapped = Memory::<Swapped>::with([])
        .cache(&bed.db)
        .get(&1)
        .await
        .unwrap();
    assert_eq!(
        swapped.as_deref(),
        Some(&Swapped {
            id: 1,
            height: 4,
            width: 3
        })
    );
}

#[tokio::test]
async fn other_fields_or_another_version_miss_and_still_invalidate() {
    let (bed, origin) = (Bed::new().await, Memory::with([OLD]));
    let old = origin.cache(&bed.db);
    let grown = Memory::with([Grown {
        id: 1,
        width: 3,
        height: 4,
        depth: Some(5),
    }])
    .cache(&bed.db);
    let bumped = Memory::with([Bumped {
        id: 1,
        width: 30,
        height: 40,
    }])
    .cache(&bed.db);
    old.get(&1).await.unwrap();
    assert_eq!(grown.get(&1).await.unwrap().unwrap().depth, Some(5));
    old.get(&1).await.unwrap();
    assert_eq!(bumped.get(&1).await.unwrap().unwrap().width, 30);
    old.get(&1).await.unwrap();
    origin.remove(&1);
    grown.invalidate(&1).await.unwrap();
    assert_eq!(old.get(&1).await.unwrap(), None);
}

#[tokio::test]
async fn a_hit_equals_the_row_that_was_loaded() {
    #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Number {
        Small(u8),
        Large(u64),
    }
    #[cached(origin = Memory<Exotic>)]
    #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
    struct Exotic {
        id: u8,
        wide: (u64, i128, f32, f64),
        tags: HashSet<String>,
        by_pair: BTreeMap<(u8, bool), std::net::IpAddr>,
        patch: Option<Option<u8>>,
        number: Number,
    }
    let exact = Exotic {
        id: 1,
        wide: (u64::MAX, i128::MIN, 0.1, f64::INFINITY),
        tags: (0..20).map(|n| format!("é{n}")).collect(),
        by_pair: [((1, true), [127, 0, 0, 1].into())].into(),
        patch: Some(Some(1)),
        number: Number::Large(300),
    };
    let rows = [
        Exotic {
            id: 2,
            patch: Some(None),
            ..exact.clone()
        },
        Exotic {
            id: 3,
            number: Number::Large(1),
            ..exact.clone()
        },
        exact,
    ];
    let (bed, origin) = (Bed::new().await, Memory::with(rows.clone()));
    let cache = origin.cache(&bed.db);
    for row in rows.iter().chain(&rows) {
        assert_eq!(cache.get(&row.id).await.unwrap().as_deref(), Some(row));
    }
    assert_eq!(origin.loads(), [[2], [3], [1], [2], [3]]);
}

#[tokio::test]
async fn an_entry_under_another_key_field_is_a_miss() {
    let bed = Bed::new().await;
    Memory::with([OLD]).cache(&bed.db).get(&1).await.unwrap();
    let rekeyed = Memory::<Rekeyed>::with([]).cache(&bed.db);
    assert_eq!(rekeyed.get(&1).await.unwrap(), None);
}
