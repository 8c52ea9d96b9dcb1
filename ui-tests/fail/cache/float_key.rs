use redis_orm::prelude::*;
use serde::{Deserialize, Serialize};

#[cached(origin = Pets)]
#[derive(Serialize, Deserialize)]
struct Pet {
    id: f64, //~ `f64` cannot be part of a key
}

struct Pets;

impl Origin<Pet> for Pets {
    type Error = std::io::Error;

    async fn load(&self, _: &f64) -> std::io::Result<Option<Pet>> {
        Ok(None)
    }
}

async fn _use(db: Db) {
    let cache = db.cache::<Pet>(Pets);
    drop(cache);
}

fn main() {}
