use std::time::Duration;

use redis_orm::prelude::*;
use serde::{Deserialize, Serialize};

#[cached(origin = Source, key = ["shop", "code"], version = 3)]
#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Product {
    shop: u8,
    code: String,
    #[serde(rename = "cents")]
    price: Option<u64>,
}

#[cached(origin = Source, list_by = "owner")]
#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Pet {
    owner: u8,
    id: u32,
}

/// An origin that is either open or must not be asked.
#[derive(Clone, Copy)]
struct Source(bool);

impl Source {
    fn give<T>(self, rows: T) -> Result<T, &'static str> {
        if self.0 {
            Ok(rows)
        } else {
            Err("the entry was not a hit")
        }
    }
}

fn teapot() -> Product {
    Product {
        shop: 1,
        code: "tea:pot".to_owned(),
        price: Some(u64::MAX),
    }
}

impl Origin<Product> for Source {
    type Error = &'static str;

    async fn load(&self, key: &(u8, String)) -> Result<Option<Product>, Self::Error> {
        self.give((key.0 == 1).then(teapot))
    }
}

impl Origin<Pet> for Source {
    type Error = &'static str;

    async fn load(&self, _: &(u8, u32)) -> Result<Option<Pet>, Self::Error> {
        self.give(None)
    }
}

impl ListOrigin<Pet> for Source {
    async fn load_list(&self, &owner: &u8) -> Result<Vec<Pet>, Self::Error> {
        self.give([9, 10].map(|id| Pet { owner, id }).into())
    }
}

async fn read(db: &Db, source: Source, next_id: u32) {
    let (products, pets) = (
        db.cache::<Product>(source),
        db.scope("acme").cache::<Pet>(source),
    );
    assert_eq!(
        products
            .get(&(1, "tea:pot".to_owned()))
            .await
            .unwrap()
            .as_deref(),
        Some(&teapot())
    );
    assert_eq!(
        products.get(&(2, "tea:pot".to_owned())).await.unwrap(),
        None
    );
    assert!(
        pets.list(1)
            .await
            .unwrap()
            .iter()
            .map(|pet| pet.id)
            .eq([9, 10])
    );
    assert_eq!(pets.next_id(1).await.unwrap(), next_id);
    let rates = db.value_cache::<String, f64>("rates", Duration::from_secs(600));
    assert_eq!(
        *rates
            .get_with("EUR/USD", async { source.give(1.1) })
            .await
            .unwrap(),
        1.1
    );
    assert_eq!(db.cache_names().await.unwrap(), ["Product", "rates"]);
}

pub async fn store(db: &Db) {
    read(db, Source(true), 11).await;
}

pub async fn verify(db: &Db) {
    read(db, Source(false), 12).await;
}
