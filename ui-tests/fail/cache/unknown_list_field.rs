use redis_orm::prelude::*;
use serde::{Deserialize, Serialize};

#[cached(origin = Pets, list_by = "onwer")] //~ did you mean `owner`?
#[derive(Serialize, Deserialize)]
struct Pet {
    owner: u64,
    id: u64,
}

struct Pets;

impl Origin<Pet> for Pets {
    type Error = std::io::Error;

    async fn load(&self, _: &(u64, u64)) -> std::io::Result<Option<Pet>> {
        Ok(None)
    }
}

async fn _use(db: Db) {
    let cache = db.cache::<Pet>(Pets);
    let _ = cache.get(&(1, 1)).await;
}

fn main() {}
