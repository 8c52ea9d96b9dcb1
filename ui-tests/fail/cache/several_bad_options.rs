use redis_orm::prelude::*;
use serde::{Deserialize, Serialize};

#[cached(origin = Pets, tll = "1m", timeout = "0s", when_down = "read")]
//~ did you mean `ttl`?
//~ longer than zero
//~ can only be "write"
#[derive(Serialize, Deserialize)]
struct Pet {
    id: u64,
}

struct Pets;

impl Origin<Pet> for Pets {
    type Error = std::io::Error;

    async fn load(&self, _: &u64) -> std::io::Result<Option<Pet>> {
        Ok(None)
    }
}

async fn _use(db: Db) {
    let cache = db.cache::<Pet>(Pets);
    let _ = cache.get(&1).await;
}

fn main() {}
