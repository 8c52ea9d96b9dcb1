//~ no field `nmae`; did you mean `name`?
use redis_orm::prelude::*;

#[model(unique = "nmae")]
struct User {
    id: u64,
    name: String,
}

fn main() {
    let _ = |db: Db| db.table::<User>().all();
}
