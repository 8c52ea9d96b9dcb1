//~ no option `uniqe`; did you mean `unique`?
use redis_orm::prelude::*;

#[model(uniqe = "name")]
struct User {
    id: u64,
    name: String,
}

fn main() {
    let _ = |db: Db| db.table::<User>().all();
}
