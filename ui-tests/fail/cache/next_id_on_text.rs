use redis_orm::prelude::*;
use serde::{Deserialize, Serialize};

#[cached(origin = Pets, list_by = "owner")]
#[derive(Serialize, Deserialize)]
struct Pet {
    owner: u64,
    id: String,
}

struct Pets;

impl Origin<Pet> for Pets {
    type Error = std::io::Error;

    async fn load(&self, _: &(u64, String)) -> std::io::Result<Option<Pet>> {
        Ok(None)
    }
}

impl ListOrigin<Pet> for Pets {
    async fn load_list(&self, _: &u64) -> std::io::Result<Vec<Pet>> {
        Ok(Vec::new())
    }
}

async fn _use(db: Db) {
    let cache = db.cache::<Pet>(Pets);
    let _ = cache.next_id(&1).await; //~ needs a key that is an integer
}

fn main() {}
