use redis_orm::prelude::*;
use serde::{Deserialize, Serialize};

#[cached(origin = Pets, list_by = "owner", key = ["owner", "id"])] //~ in the key already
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
    drop(cache);
}

fn main() {}
