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

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Host {
    Address(std::net::Ipv4Addr),
    Name(String),
}

fn ambiguous() -> Host {
    Host::Name("10.0.0.1".to_owned())
}

#[tokio::test]
async fn a_row_that_would_not_equal_its_hit_is_not_cached() {
    #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
    struct Notes {
        #[serde(skip)]
        draft: u8,
    }
    #[cached(origin = Memory<Site>)]
    #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
    struct Site {
        id: u8,
        host: Host,
        notes: Notes,
        load: f64,
    }
    let site = |id, host, draft, load| Site {
        id,
        host,
        notes: Notes { draft },
        load,
    };
    let plain = || Host::Name("db".to_owned());
    let rows = [
        site(1, ambiguous(), 0, 0.0),
        site(2, plain(), 1, 0.0),
        site(3, plain(), 0, f64::NAN),
    ];
    let (bed, origin) = (Bed::new().await, Memory::with(rows.clone()));
    let cache = origin.cache(&bed.db);
    for row in rows.iter().chain(&rows) {
        let read = cache.get(&row.id).await.unwrap().unwrap();
        assert_eq!(format!("{read:?}"), format!("{row:?}"));
    }
    assert_eq!(origin.loads(), [[1], [2], [3], [1], [2]]);
}

#[tokio::test]
async fn without_equality_a_miss_gives_what_its_hits_will() {
    #[cached(origin = Memory<Site>, list_by = "owner")]
    #[derive(Clone, Serialize, Deserialize)]
    struct Site {
        owner: u64,
        id: u8,
        host: Host,
    }
    let origin = Memory::with([1, 2].map(|owner| Site {
        owner,
        id: 1,
        host: ambiguous(),
    }));
    let mut seen = Vec::new();
    for db in [Bed::new().await.db, crate::queues::cut_off().await] {
        let sites = origin.cache(&db);
        let hosts = db.value_cache::<u8, Host>("hosts", std::time::Duration::from_secs(60));
        for _ in 0..2 {
            let load = async { Ok::<_, Fire>(ambiguous()) };
            seen.push((*hosts.get_with(&1, load).await.unwrap()).clone());
            seen.push(sites.get(&(1, 1)).await.unwrap().unwrap().host.clone());
            seen.push(sites.list(2).await.unwrap()[0].host.clone());
        }
    }
    assert!(seen.iter().all(|host| *host == seen[0]), "{seen:?}");
}
