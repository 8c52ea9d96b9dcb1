//~ use a `String`
use redis_orm::prelude::*;

#[model]
struct User {
    name: &'static str,
}

fn main() {
    let _ = |db: Db| db.table::<User>().all();
}
