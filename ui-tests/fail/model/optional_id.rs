//~ `Option<u64>` cannot be an id
//~ remove the `Option`
use redis_orm::prelude::*;

#[model]
struct User {
    id: Option<u64>,
}

fn main() {
    let _ = |db: Db| db.table::<User>().all();
}
