//~ cannot be stored and indexed
use redis_orm::prelude::*;

#[model]
struct User {
    id: u64,
    name: String,
    age: Option<Option<u8>>,
}

fn main() {
    let _ = |db: Db| db.table::<User>().all();
}
