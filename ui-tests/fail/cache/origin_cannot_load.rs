use redis_orm::prelude::*;
use serde::{Deserialize, Serialize};

#[cached(origin = Pets)] //~ add `impl Origin<Pet> for Pets`
#[derive(Serialize, Deserialize)]
struct Pet {
    id: u64,
}

struct Pets;

async fn _use(db: Db) {
    let cache = db.cache::<Pet>(Pets);
    let _ = cache.get(&1).await;
}

fn main() {}
