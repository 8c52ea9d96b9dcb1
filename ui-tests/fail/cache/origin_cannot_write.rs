use redis_orm::prelude::*;
use serde::{Deserialize, Serialize};

#[cached(origin = Pets)]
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
    let _ = cache.delete(&1).await; //~ add `impl WriteOrigin<Pet> for Pets`
}

fn main() {}
