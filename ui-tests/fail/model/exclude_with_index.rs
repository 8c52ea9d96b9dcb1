//~ give `exclude` or `index`, not both
use redis_orm::prelude::*;

#[model(exclude = ["name"], index = ["id"])]
struct User {
    id: u64,
    name: String,
}

fn main() {
    let _ = |db: Db| db.table::<User>().all();
}
