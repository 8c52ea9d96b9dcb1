//! Every kind of value is exact in storage, filters and order.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use redis_orm::prelude::*;
use testkit::Bed;

use crate::fixtures::*;

/// Stores values that are given in ascending order, and checks each one's reads, filters and place.
macro_rules! exact {
    ($name:ident: $type:ty = $values:expr) => {
        #[tokio::test]
        async fn $name() {
            #[model]
            #[derive(Debug)]
            struct Holder {
                id: i32,
                value: $type,
            }
            let (bed, values) = (Bed::new().await, Vec::<$type>::from($values));
            let table = bed.db.table::<Holder>();
            // Ids run the other way, so that their order cannot pass for the values'.
            let ids: Vec<i32> = (0..values.len() as i32).map(|at| 2 - at).collect();
            fill(
                &table,
                ids.iter()
                    .zip(values.clone())
                    .map(|(&id, value)| Holder { id, value }),
            )
            .await;
            assert_eq!(
                table
                    .all()
                    .order_by(Holder::VALUE.asc())
                    .ids()
                    .await
                    .unwrap(),
                ids
            );
            let nones = usize::from(format!("{:?}", values[0]) == "None");
            for (at, value) in values.iter().enumerate() {
                assert_eq!(&table.get(ids[at]).await.unwrap().unwrap().value, value);
                assert_eq!(
                    table.find(Holder::VALUE.eq(value)).ids().await.unwrap(),
                    [ids[at]]
                );
                assert_eq!(
                    table.find(Holder::VALUE.lt(value)).count().await.unwrap(),
                    at.saturating_sub(nones)
                );
                let tested = Holder::VALUE
                    .le(value)
                    .and(Holder::ID.eq(ids[at]).or(Holder::ID.eq(ids[0])));
                assert_eq!(
                    table.find(tested).count().await.unwrap(),
                    1 + usize::from(at > 0) - nones
                );
            }
            assert_clean(&table).await;
        }
    };
}

#[derive(Debug, Clone, PartialEq, Default, Field)]
struct Cents(i64);

exact!(text_with_separators: String = ["", "\0", "\u{1}", "red", "red\0", "red:1", "red|blue", "é", "王"].map(String::from));
exact!(integers_past_doubles: u64 = [0, 1 << 53, (1 << 53) + 1, u64::MAX]);
exact!(the_widest_integers: i128 = [i128::MIN, -256, -1, 0, 255, i128::MAX]);
exact!(floats: f64 = [f64::NEG_INFINITY, -1e300, 0.0, 5e-324, 0.1, 0.1 + 0.2, f64::INFINITY]);
exact!(none_and_empty_text: Option<String> = [None, Some(String::new()), Some("None".into())]);
exact!(bytes: Vec<u8> = [vec![], vec![0], vec![0, 255], vec![1], vec![255]]);
exact!(enums_in_declaration_order: Option<Status> = [None, Some(Status::Waiting), Some(Status::Running), Some(Status::Failure)]);
exact!(newtypes: Cents = [Cents(-5), Cents(0), Cents(7)]);
exact!(times: SystemTime = [UNIX_EPOCH - HOUR, UNIX_EPOCH, UNIX_EPOCH + Duration::from_nanos(1)]);

#[model]
#[derive(Debug, Clone, PartialEq, Default)]
struct Mixed {
    id: u8,
    note: Option<String>,
    ratio: f32,
    tags: Vec<String>,
    more: Option<Vec<u32>>,
    attributes: BTreeMap<String, String>,
    #[field(ignore_case)]
    name: String,
    #[field(json)]
    nested: Vec<(u8, bool)>,
}

#[tokio::test]
async fn none_saved_over_a_value_is_none() {
    let bed = Bed::new().await;
    let table = bed.db.table::<Mixed>();
    let notes = [None, Some(""), Some("None"), Some("x")];
    fill(
        &table,
        (0..).zip(notes).map(|(id, note)| Mixed {
            id,
            note: note.map(Into::into),
            ..Mixed::default()
        }),
    )
    .await;
    table.update(3).set(Mixed::NOTE, None).await.unwrap();
    assert_eq!(table.get(3).await.unwrap().unwrap().note, None);
    assert_eq!(
        table.find(Mixed::NOTE.is_none()).ids().await.unwrap(),
        [0, 3]
    );
    assert_eq!(
        table.find(Mixed::NOTE.is_some()).ids().await.unwrap(),
        [1, 2]
    );
}

#[tokio::test]
async fn lists_maps_case_and_nan_filter_as_documented() {
    let bed = Bed::new().await;
    let table = bed.db.table::<Mixed>();
    let full = Mixed {
        id: 1,
        ratio: 1.5,
        tags: vec!["a".into(), "b".into(), "a".into()],
        more: Some(vec![]),
        attributes: [("size".into(), "XL".into())].into(),
        name: "Straße".into(),
        nested: vec![(1, true)],
        ..Mixed::default()
    };
    fill(
        &table,
        [
            full.clone(),
            Mixed {
                id: 2,
                ratio: f32::NAN,
                ..Mixed::default()
            },
        ],
    )
    .await;
    assert_eq!(*table.get(1).await.unwrap().unwrap(), full);
    let only_the_first = [
        Mixed::TAGS.contains("a").and(Mixed::TAGS.contains("b")),
        Mixed::ATTRIBUTES.contains(("size", "XL")),
        Mixed::MORE.is_some(),
        Mixed::NAME.eq("STRASSE"),
        Mixed::NAME.starts_with("sTr"),
        Mixed::RATIO.gt(1.0),
    ];
    for filter in only_the_first {
        assert_eq!(table.find(filter.clone()).ids().await.unwrap(), [1]);
        assert_eq!(table.find(!filter).ids().await.unwrap(), [2]);
    }
    assert_eq!(
        table.find(Mixed::RATIO.lt(f32::NAN)).count().await.unwrap(),
        0
    );
    table
        .modify(1, |mixed| mixed.tags.truncate(1))
        .await
        .unwrap();
    assert_eq!(
        table
            .find(Mixed::TAGS.contains("a").and(!Mixed::TAGS.contains("b")))
            .ids()
            .await
            .unwrap(),
        [1]
    );
    assert_clean(&table).await;
}

#[tokio::test]
async fn a_derived_key_is_text_and_an_argument() {
    #[derive(Debug, PartialEq, Key)]
    #[key("session:{user}:{device}")]
    struct Session {
        user: u64,
        device: String,
    }
    let key = Session {
        user: 7,
        device: "a:b".into(),
    };
    assert_eq!(key.to_string(), "session:7:a%3Ab");
    assert_eq!(
        redis::ToRedisArgs::to_redis_args(&key),
        [b"session:7:a%3Ab"]
    );
    assert_eq!(key.to_string().parse(), Ok(key));
    assert!("session:7:a:b".parse::<Session>().is_err());
}

#[tokio::test]
async fn a_dotless_i_is_another_letter() {
    #[model(unique = "email")]
    struct Login {
        #[field(ignore_case)]
        email: String,
    }
    let bed = Bed::new().await;
    let logins = bed.db.table::<Login>();
    logins
        .create(Login {
            email: "admin@x".into(),
        })
        .await
        .unwrap();
    assert!(
        logins
            .get_by(Login::EMAIL, "ADMIN@x")
            .await
            .unwrap()
            .is_some()
    );
    assert!(
        logins
            .get_by(Login::EMAIL, "admın@x")
            .await
            .unwrap()
            .is_none()
    );
}

#[tokio::test]
async fn json_in_no_fixed_order_is_saved_only_when_it_changes() {
    use std::collections::{HashMap, HashSet};
    #[model]
    struct Basket {
        id: u8,
        #[field(json)]
        items: (HashMap<u8, u8>, HashSet<u8>),
    }
    let bed = Bed::new().await;
    let baskets = bed.db.table::<Basket>();
    let items = ((0..30).zip(0..30).collect(), (0..30).collect());
    let mut made = baskets.create(Basket { id: 1, items }).await.unwrap();
    let mut loaded = baskets.get(1).await.unwrap().unwrap();
    made.save().await.unwrap();
    loaded.save().await.unwrap();
    made.items.1.insert(99);
    made.save().await.unwrap();
    assert!(baskets.get(1).await.unwrap().unwrap().items.1.contains(&99));
}

#[tokio::test]
async fn no_range_matches_none() {
    #[model]
    struct Chore {
        id: u8,
        due: Option<SystemTime>,
        status: Option<Status>,
    }
    let bed = Bed::new().await;
    let chores = bed.db.table::<Chore>();
    let chore = |id, is_set: bool| Chore {
        id,
        due: is_set.then_some(UNIX_EPOCH),
        status: is_set.then_some(Status::Waiting),
    };
    fill(&chores, [chore(1, true), chore(2, false)]).await;
    let now = SystemTime::now();
    for range in [
        Chore::DUE.lt(now),
        Chore::DUE.le(now),
        Chore::DUE.ge(None),
        Chore::DUE.between(None, now),
        Chore::STATUS.lt(Status::Running),
        Chore::STATUS.ge(None),
    ] {
        assert_eq!(chores.find(range.clone()).ids().await.unwrap(), [1]);
        assert_eq!(chores.find(!range).ids().await.unwrap(), [2]);
    }
    let sorted = chores.all().order_by(Chore::DUE.asc());
    assert_eq!(sorted.ids().await.unwrap(), [2, 1]);
    assert_eq!(chores.find(Chore::DUE.lt(now)).delete().await.unwrap(), 1);
}

#[tokio::test]
async fn dates_and_times_can_be_parts_of_an_id() {
    #[model(id = ["day", "at"])]
    struct Reading {
        day: jiff::civil::Date,
        at: SystemTime,
        value: u32,
    }
    let bed = Bed::new().await;
    let readings = bed.db.table::<Reading>();
    let (day, tick) = (jiff::civil::date(2024, 2, 29), Duration::from_nanos(1));
    let ids = [
        (day, UNIX_EPOCH - tick),
        (day, UNIX_EPOCH),
        (day, UNIX_EPOCH + tick),
        (day.tomorrow().unwrap(), UNIX_EPOCH - tick),
    ];
    for (value, (day, at)) in (0..4).zip(ids).rev() {
        readings.create(Reading { day, at, value }).await.unwrap();
    }
    for (value, id) in (0..).zip(ids) {
        assert_eq!(readings.get(id).await.unwrap().unwrap().value, value);
    }
    assert_eq!(readings.all().ids().await.unwrap(), ids);
}
