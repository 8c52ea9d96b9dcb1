//~ `name` is unique, which takes an index
use redis_orm::prelude::*;

#[model(unique = "name", exclude = ["name"])]
struct User {
    id: u64,
    name: String,
}

fn main() {
    let _ = |db: Db| db.table::<User>().all();
}
