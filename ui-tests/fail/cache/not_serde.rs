use redis_orm::prelude::*;

#[cached(origin = Pets)] //~ #[derive(serde::Serialize, serde::Deserialize)]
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
