//~ `u8` is not text
use redis_orm::prelude::*;

#[model]
struct User {
    id: u64,
    name: String,
    #[field(ignore_case)]
    age: u8,
}

fn main() {
    let _ = |db: Db| db.table::<User>().all();
}
