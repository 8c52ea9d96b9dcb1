//~ `u32` is not text
use redis_orm::prelude::*;

#[model]
struct User {
    #[field(words)]
    age: u32,
}

fn main() {
    let _ = |db: Db| db.table::<User>().all();
}
