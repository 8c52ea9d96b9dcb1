//~ `f64` cannot be read from a key
use redis_orm::prelude::*;

#[model]
struct User {
    id: f64,
}

fn main() {
    let _ = |db: Db| db.table::<User>().all();
}
