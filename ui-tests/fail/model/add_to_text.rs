//~ use `set` or `modify`
use redis_orm::prelude::*;

#[model]
struct User {
    id: u64,
    name: String,
}

fn main() {
    let _ = |db: Db| db.table::<User>().update(1).add(User::NAME, 1);
}
