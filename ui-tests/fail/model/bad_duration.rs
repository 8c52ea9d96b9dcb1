//~ is not a duration
use redis_orm::prelude::*;

#[model(ttl = "1 fortnight")]
struct User {
    id: u64,
    name: String,
}

fn main() {
    let _ = |db: Db| db.table::<User>().all();
}
