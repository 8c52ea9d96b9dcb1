use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use redis_orm::Error;
use redis_orm::prelude::*;

#[derive(Debug, Clone, Copy, PartialEq, Field)]
enum Colour {
    Red,
    #[field(rename = "Azure")]
    Blue,
}

#[derive(Debug, Clone, PartialEq, Field)]
struct Cents(u32);

#[model(id = ["group", "code"], unique = ["email", ("small", "flag")])]
#[derive(Debug, Clone, PartialEq)]
struct Everything {
    group: i32,
    code: String,
    #[field(ignore_case)]
    email: String,
    bytes: Vec<u8>,
    flag: bool,
    letter: char,
    small: u8,
    huge: u128,
    negative: i128,
    single: f32,
    double: f64,
    instant: SystemTime,
    length: Duration,
    none: Option<String>,
    empty: Option<String>,
    list: Vec<u64>,
    map: BTreeMap<String, String>,
    colour: Colour,
    cents: Cents,
    session: Id<Session>,
    counter: Ref<Counter>,
    uuid: uuid::Uuid,
    chrono_utc: chrono::DateTime<chrono::Utc>,
    chrono_offset: chrono::DateTime<chrono::FixedOffset>,
    chrono_naive: chrono::NaiveDateTime,
    chrono_date: chrono::NaiveDate,
    time_offset: time::OffsetDateTime,
    time_date: time::Date,
    jiff_stamp: jiff::Timestamp,
    jiff_civil: jiff::civil::DateTime,
    jiff_date: jiff::civil::Date,
    decimal: rust_decimal::Decimal,
    #[field(json, rename = "blob")]
    json: (u8, Vec<String>),
    #[field(default)]
    defaulted: u16,
}

#[model]
#[derive(Debug, PartialEq)]
struct Session {
    user: u64,
}

#[model(shards = 3)]
#[derive(Debug, PartialEq)]
struct Counter {
    id: u64,
    value: i64,
}

fn everything() -> Everything {
    let time = time::OffsetDateTime::from_unix_timestamp_nanos(1_700_000_000_123_456_789).unwrap();
    Everything {
        group: -7,
        code: "a:b/{王}\0".to_owned(),
        email: "Straße@example.com".to_owned(),
        bytes: vec![0, 1, 2, 255],
        flag: true,
        letter: 'é',
        small: 200,
        huge: u128::MAX,
        negative: i128::MIN,
        single: -0.1,
        double: 1e300,
        instant: SystemTime::UNIX_EPOCH - Duration::new(5, 1),
        length: Duration::new(90, 5),
        none: None,
        empty: Some(String::new()),
        list: vec![(1 << 53) + 1, 0],
        map: [("size".to_owned(), "XL".to_owned())].into(),
        colour: Colour::Blue,
        cents: Cents(250),
        session: "01HF7YAT00AAAAAAAAAAAAAAAA".parse().unwrap(),
        counter: Ref::new(4),
        uuid: uuid::Uuid::from_u128(0x1234 << 100),
        chrono_utc: "2023-11-14T22:13:20.5Z".parse().unwrap(),
        chrono_offset: "2023-11-14T22:13:20+05:30".parse().unwrap(),
        chrono_naive: "2023-11-14T22:13:20".parse().unwrap(),
        chrono_date: "2024-02-29".parse().unwrap(),
        time_offset: time,
        time_date: time.date(),
        jiff_stamp: "1969-07-20T20:17:40Z".parse().unwrap(),
        jiff_civil: "2023-11-14T22:13:20".parse().unwrap(),
        jiff_date: "2024-02-29".parse().unwrap(),
        decimal: "-1.50".parse().unwrap(),
        json: (1, vec!["x".to_owned()]),
        defaulted: 9,
    }
}

/// In the year 2120.
fn deadline() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(4_733_510_400)
}

pub async fn store(db: &Db) {
    db.table().create(everything()).await.unwrap();
    for id in 0..6 {
        db.table()
            .create(Counter {
                id,
                value: 3 - id as i64,
            })
            .await
            .unwrap();
    }
    let sessions = db.scope("acme").scope("e/u").table::<Session>();
    let lasting = sessions.create(Session { user: 1 }).await.unwrap();
    sessions.expire_at(lasting.id(), deadline()).await.unwrap();
    // Its hash goes, and its index entries stay until they are swept.
    let brief = sessions
        .with_ttl(Duration::from_millis(50))
        .create(Session { user: 2 })
        .await
        .unwrap();
    testkit::eventually("it expires", async || {
        !sessions.exists(brief.id()).await.unwrap()
    })
    .await;
}

pub async fn verify(db: &Db) {
    let (table, expected) = (db.table::<Everything>(), everything());
    let mut record = table
        .get((-7, expected.code.as_str()))
        .await
        .unwrap()
        .unwrap();
    assert_eq!(*record, expected);
    assert!(table.migrate().await.unwrap().is_empty());
    let found = Everything::EMAIL
        .eq("STRASSE@example.com")
        .and(Everything::HUGE.gt(1))
        .and(Everything::LIST.contains(0));
    assert_eq!(table.find(found).count().await.unwrap(), 1);
    // `check` encodes every index entry afresh, and compares it with what is stored.
    assert!(table.check().await.unwrap().is_empty());
    let twin = Everything {
        group: 1,
        email: "other".to_owned(),
        ..expected
    };
    assert!(matches!(
        table.create(twin).await,
        Err(Error::Unique { .. })
    ));
    record.colour = Colour::Red;
    record.save().await.unwrap();
    assert!(table.check().await.unwrap().is_empty());

    let counters = db.table::<Counter>();
    assert_eq!(
        record.counter.load(&counters).await.unwrap().unwrap().value,
        -1
    );
    assert_eq!(
        counters
            .all()
            .order_by(Counter::VALUE.asc())
            .ids()
            .await
            .unwrap(),
        [5, 4, 3, 2, 1, 0]
    );
    assert!(counters.check().await.unwrap().is_empty());

    let sessions = db.scope("acme").scope("e/u").table::<Session>();
    assert_eq!(sessions.sweep().await.unwrap(), 1);
    let lasting = sessions.find(Session::USER.ge(1)).list().await.unwrap();
    let left = sessions.ttl(lasting[0].id()).await.unwrap().unwrap();
    assert!(
        lasting.len() == 1
            && left.abs_diff(deadline().duration_since(SystemTime::now()).unwrap())
                < testkit::PATIENCE
    );
    assert!(sessions.check().await.unwrap().is_empty());

    let names: Vec<_> = db
        .tables()
        .await
        .unwrap()
        .into_iter()
        .map(|table| table.name)
        .collect();
    assert_eq!(names, ["Counter", "Everything"]);
}
