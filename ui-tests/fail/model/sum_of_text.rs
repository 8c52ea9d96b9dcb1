//~ is not a number
use redis_orm::prelude::*;

#[model]
struct User {
    name: String,
}

fn main() {
    let _ = |db: Db| db.table().all().sum(User::NAME);
}
