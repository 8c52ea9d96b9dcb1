//~ cannot be compared, sorted by or kept unique
use redis_orm::prelude::*;

#[model(unique = "tags")]
struct User {
    id: u64,
    name: String,
    tags: Vec<String>,
}

fn main() {
    let _ = |db: Db| db.table::<User>().all();
}
