//~ cannot have `unique` fields
use redis_orm::prelude::*;

#[model(shards = 4, unique = "name")]
struct User {
    id: u64,
    name: String,
}

fn main() {
    let _ = |db: Db| db.table::<User>().all();
}
