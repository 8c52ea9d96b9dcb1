//~ #[field(words)]
use redis_orm::prelude::*;

#[model]
struct User {
    name: String,
}

fn main() {
    let _ = |db: Db| db.table().find(User::NAME.matches("ann"));
}
