//! Each refusal names its cause and changes nothing.

use std::time::Duration;

use redis_orm::Error;
use redis_orm::prelude::*;
use testkit::Bed;

use crate::fixtures::*;

#[derive(Debug, thiserror::Error)]
#[error("the balance is over the ceiling")]
struct OverCeiling;

#[model(validate = Self::under_ceiling, exclude = ["blob"])]
#[derive(Debug, Clone, PartialEq, Default)]
struct Account {
    id: String,
    balance: u8,
    title: String,
    tags: Vec<String>,
    blob: Vec<u8>,
    #[field(json)]
    rate: f64,
    #[field(json)]
    cap: Option<f64>,
}

impl Account {
    fn under_ceiling(&self) -> Result<(), OverCeiling> {
        if self.balance > 100 {
            Err(OverCeiling)
        } else {
            Ok(())
        }
    }
}

fn account(id: &str) -> Account {
    Account {
        id: id.into(),
        balance: 10,
        ..Account::default()
    }
}

async fn accounts() -> (Bed, Table<Account>) {
    let bed = Bed::new().await;
    let table = bed.db.table();
    table.create(account("a")).await.unwrap();
    (bed, table)
}

async fn assert_untouched(table: &Table<Account>) {
    let all: Vec<_> = table
        .all()
        .list()
        .await
        .unwrap()
        .into_iter()
        .map(Record::into_inner)
        .collect();
    assert_eq!(all, [account("a")]);
    assert_clean(table).await;
}

#[tokio::test]
async fn no_write_skips_validation() {
    let (bed, table) = accounts().await;
    let rich = |id| Account {
        balance: 200,
        ..account(id)
    };
    let mut record = table.get("a").await.unwrap().unwrap();
    record.balance = 200;
    let mut tx = bed.db.transaction();
    tx.create(&table, account("c"));
    tx.create(&table, rich("b"));
    let results = [
        tx.commit().await,
        table.validate(&rich("b")).await,
        table.create(rich("b")).await.map(drop),
        table.upsert(rich("a")).await.map(drop),
        table.replace(rich("a")).await.map(drop),
        table
            .create_many([rich("b")])
            .await
            .unwrap()
            .remove(0)
            .map(drop),
        table.update("a").add(Account::BALANCE, 190).await.map(drop),
        table
            .modify("a", |account| account.balance = 200)
            .await
            .map(drop),
        record.save().await,
    ];
    for result in results {
        refused!(result, Error::Invalid { source, .. } if source.is::<OverCeiling>());
    }
    table.validate(&account("z")).await.unwrap();
    assert_untouched(&table).await;
}

#[tokio::test]
async fn errors_name_the_model_the_id_and_the_field() {
    let (bed, table) = accounts().await;
    let overflow = refused!(
        table
            .update("a")
            .set(Account::TITLE, "x")
            .add(Account::BALANCE, 250)
            .await,
        Error::Overflow { .. }
    );
    assert!(
        overflow.starts_with("Account \"a\", field `balance`"),
        "{overflow}"
    );
    refused!(
        table.update("a").sub(Account::BALANCE, 11).await,
        Error::Overflow { .. }
    );
    refused!(table.modify("a", |account| account.id.push('b')).await, Error::Invalid { field: Some(field), .. } if field == "id");
    refused!(table.create(Account { rate: f64::NAN, ..account("b") }).await, Error::Encode { field: Some(field), .. } if field == "rate");
    refused!(table.create(Account { cap: Some(f64::INFINITY), ..account("b") }).await, Error::Encode { field: Some(field), .. } if field == "cap");
    assert_untouched(&table).await;

    by_hand::<()>(&bed.db, &["HSET", &table.key("a"), "balance", "ten"]).await;
    let unreadable = refused!(table.get("a").await, Error::Decode { .. });
    assert!(
        unreadable.starts_with("Account \"a\", field `balance`"),
        "{unreadable}"
    );
    refused!(table.all().list().await, Error::Decode { .. });
    assert_eq!(table.delete_all().await.unwrap(), 1);

    let (_bed, users) = users(1).await;
    let taken = refused!(
        users.validate(&User { id: 5, ..user(0) }).await,
        Error::Unique { .. }
    );
    assert_eq!(
        taken,
        "User \"5\": its `email` must be unique, and User \"0\" has the same"
    );
}

#[tokio::test]
async fn each_limit_holds_up_to_its_size_and_refuses_past_it() {
    let (_bed, table) = accounts().await;
    let tags = |count: usize, size| (0..count).map(|n| format!("{n:size$}")).collect();
    let sized: [(&str, &dyn Fn(usize) -> Account); 4] = [
        ("the id of", &|over| account(&"x".repeat(1024 + over))),
        ("`blob`", &|over| Account {
            blob: vec![0; (2 << 20) - 200 + 200 * over],
            ..account("b")
        }),
        ("in entries", &|over| Account {
            tags: tags(997 + over, 1),
            ..account("b")
        }),
        ("in bytes", &|over| Account {
            tags: tags(127 + over, 8192),
            ..account("b")
        }),
    ];
    for (named, make) in sized {
        refused!(table.create(make(1)).await, Error::TooLarge { what, .. } if what.contains(named));
        let record = table.create(make(0)).await.unwrap();
        assert_eq!(
            *table.all().offset(1).first().await.unwrap().unwrap(),
            make(0)
        );
        assert!(record.delete().await.unwrap());
    }
    assert_untouched(&table).await;
}

#[tokio::test]
async fn oversized_calls_are_refused_and_change_nothing() {
    let (bed, table) = accounts().await;
    refused!(
        table.create_many(std::iter::repeat(account("b"))).await,
        Error::TooLarge { .. }
    );
    refused!(
        table.get_many(std::iter::repeat_n("a", 1_000_001)).await,
        Error::TooLarge { .. }
    );
    refused!(
        table.expire("a", Duration::MAX).await,
        Error::TooLarge { .. }
    );
    refused!(
        table.with_ttl(Duration::MAX).create(account("b")).await,
        Error::TooLarge { .. }
    );

    let titles = |count| Account::TITLE.any_of((0..count).map(|n: u32| n.to_string()));
    assert_eq!(table.find(titles(1000)).count().await.unwrap(), 0);
    refused!(
        table.find(titles(1001)).count().await,
        Error::TooLarge { .. }
    );
    let nest = |filter: Filter<Account>, _| {
        filter
            .or(Account::TITLE.eq(""))
            .and(Account::BALANCE.eq(10))
    };
    assert_eq!(
        table
            .find((0..16).fold(Account::ID.eq("z"), nest))
            .count()
            .await
            .unwrap(),
        1
    );
    refused!(
        table
            .find((0..100_000).fold(Account::ID.eq("z"), nest))
            .count()
            .await,
        Error::TooLarge { .. }
    );

    let tagged = bed.db.scope("tagged").table::<Account>();
    let tags: Vec<String> = (0..900).map(|n| n.to_string()).collect();
    fill(
        &tagged,
        (0..9).map(|n| Account {
            tags: tags.clone(),
            ..account(&n.to_string())
        }),
    )
    .await;
    let mut tx = bed.db.transaction();
    tagged
        .all()
        .list()
        .await
        .unwrap()
        .into_iter()
        .for_each(|record| tx.delete(record));
    refused!(tx.commit().await, Error::TooLarge { .. });
    assert_eq!(tagged.delete_all().await.unwrap(), 9);

    for (count, blob) in [(101, 0), (3, 1 << 20)] {
        let mut tx = bed.db.transaction();
        for n in 0..count {
            tx.create(
                &table,
                Account {
                    blob: vec![0; blob],
                    ..account(&n.to_string())
                },
            );
        }
        refused!(tx.commit().await, Error::TooLarge { .. });
    }
    assert_untouched(&table).await;
}
