//! An old program meets enum variants and JSON members that a newer one wrote.

use std::collections::BTreeMap;

use redis_orm::Error;
use redis_orm::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use testkit::Bed;

use crate::fixtures::*;

#[derive(Debug, Clone, Copy, Field)]
enum OldLevel {
    Low,
    High,
}

#[derive(Debug, Clone, Copy, Field)]
enum NewLevel {
    Low,
    Medium,
    High,
}

#[model(name = "alert")]
struct OldAlert {
    id: u8,
    level: OldLevel,
}

#[model(name = "alert")]
struct NewAlert {
    id: u8,
    level: NewLevel,
}

#[tokio::test]
async fn an_unknown_variant_is_an_error_wherever_its_place_matters() {
    let bed = Bed::new().await;
    let levels = [NewLevel::Low, NewLevel::Medium, NewLevel::High];
    let alerts = (1..).zip(levels).map(|(id, level)| NewAlert { id, level });
    fill(&bed.db.table(), alerts).await;
    let (old, level) = (bed.db.table::<OldAlert>(), OldAlert::LEVEL);
    for query in [
        old.find(level.ge(OldLevel::Low)),
        old.find(!level.ge(OldLevel::High)),
        old.find(level.lt(OldLevel::High).or(OldAlert::ID.eq(3))),
        old.all().order_by(level.desc()).limit(1),
    ] {
        let message = refused!(query.clone().ids().await, Error::Decode { id, .. } if id == "2");
        assert!(
            message.contains("`level`") && message.contains("Medium"),
            "{message}"
        );
        refused!(query.delete().await, Error::Decode { .. });
    }
    refused!(
        old.find(level.ge(OldLevel::Low)).count().await,
        Error::Decode { .. }
    );
    let high = old.get(3).await.unwrap().unwrap();
    refused!(
        old.all().order_by(level.asc()).rank(&high).await,
        Error::Decode { .. }
    );

    // These answers are the same wherever the variant sorts.
    assert_eq!(
        old.find(level.ne(OldLevel::Low)).ids().await.unwrap(),
        [2, 3]
    );
    assert_eq!(old.all().order_by(level.asc()).count().await.unwrap(), 3);
    let known = old.find(level.any_of([OldLevel::Low, OldLevel::High]));
    assert_eq!(known.order_by(level.desc()).ids().await.unwrap(), [3, 1]);

    old.delete(2).await.unwrap();
    assert_eq!(old.find(level.ge(OldLevel::Low)).count().await.unwrap(), 2);
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct Prefs {
    #[serde(alias = "colour")]
    theme: String,
    pages: BTreeMap<String, Widget>,
    widgets: Vec<Widget>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Widget {
    size: u8,
}

#[model(name = "profile")]
#[derive(Debug, Clone)]
struct OldProfile {
    id: u8,
    #[field(json)]
    prefs: Prefs,
}

#[model(name = "profile")]
struct NewProfile {
    id: u8,
    #[field(json)]
    prefs: Value,
}

async fn profiles(prefs: Value) -> (Bed, Table<OldProfile>) {
    let bed = Bed::new().await;
    fill(&bed.db.table(), [NewProfile { id: 1, prefs }]).await;
    let old = bed.db.table();
    (bed, old)
}

async fn stored(bed: &Bed) -> Value {
    let profile = bed.db.table::<NewProfile>().get(1).await.unwrap();
    profile.unwrap().into_inner().prefs
}

#[tokio::test]
async fn every_kind_of_change_keeps_an_unknown_json_member() {
    let (bed, old) = profiles(json!({"theme": "", "font": "serif"})).await;
    let expect = async |theme: &str| {
        let expected = json!({"theme": theme, "font": "serif"});
        assert_eq!(stored(&bed).await, expected);
    };
    let prefs = |theme: &str| Prefs {
        theme: theme.into(),
        ..Prefs::default()
    };
    let profile = |theme| OldProfile {
        id: 1,
        prefs: prefs(theme),
    };
    let mut record = old.get(1).await.unwrap().unwrap();
    for theme in ["saved", "saved again"] {
        record.prefs.theme = theme.into();
        record.save().await.unwrap();
        expect(theme).await;
    }
    old.update(1)
        .set(OldProfile::PREFS, prefs("set"))
        .await
        .unwrap();
    expect("set").await;

    let mut record = old.upsert(profile("upserted")).await.unwrap();
    expect("upserted").await;
    record.prefs.theme = "saved after".into();
    record.save().await.unwrap();
    expect("saved after").await;

    let mut tx = bed.db.transaction();
    tx.upsert(&old, profile("committed"));
    tx.commit().await.unwrap();
    expect("committed").await;
}

#[tokio::test]
async fn an_unknown_json_member_goes_only_with_what_holds_it() {
    let (bed, old) = profiles(json!({
        "colour": "dark",
        "pages": {"home": {"size": 1, "pin": 1}, "help": {"size": 2, "pin": 2}},
        "widgets": [{"size": 3, "pin": 3}, {"size": 4, "pin": 4}, {"size": 5, "pin": 5}],
    }))
    .await;
    let change = |profile: &mut OldProfile| {
        profile.prefs.pages.remove("help");
        profile.prefs.pages.get_mut("home").unwrap().size = 9;
        profile.prefs.widgets.remove(1);
        profile.prefs.widgets.reverse();
    };
    old.modify(1, change).await.unwrap();
    let expected = json!({
        "theme": "dark",
        "pages": {"home": {"size": 9, "pin": 1}},
        "widgets": [{"size": 5, "pin": 5}, {"size": 3, "pin": 3}],
    });
    assert_eq!(stored(&bed).await, expected);

    // Nothing says whether this is the same element changed, or another in its place.
    let changed = old
        .modify(1, |profile| profile.prefs.widgets[0].size = 6)
        .await;
    let message = refused!(changed, Error::Encode { field: Some(field), .. } if field == "prefs");
    assert!(message.contains("`pin`"), "{message}");
    assert_eq!(stored(&bed).await, expected);
}

#[tokio::test]
async fn a_json_value_that_would_read_back_as_another_is_refused() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Host {
        Address(std::net::Ipv4Addr),
        Text(String),
    }
    #[model]
    struct Event {
        id: u8,
        #[field(json)]
        host: Host,
    }
    let bed = Bed::new().await;
    let event = |text: &str| Event {
        id: 1,
        host: Host::Text(text.into()),
    };
    let events = bed.db.table::<Event>();
    refused!(events.create(event("10.0.0.1")).await, Error::Encode { .. });
    events.create(event("localhost")).await.unwrap();
}

#[tokio::test]
async fn an_upsert_does_not_overwrite_json_that_its_program_cannot_read() {
    let newer = json!({"theme": {"day": "light", "night": "dark"}});
    let (bed, old) = profiles(newer.clone()).await;
    let profile = OldProfile {
        id: 1,
        prefs: Prefs::default(),
    };
    refused!(old.upsert(profile).await, Error::Encode { .. });
    assert_eq!(stored(&bed).await, newer);
}
