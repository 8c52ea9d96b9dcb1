//~ no field `nmae`
//~ "soon" is not a duration
use redis_orm::prelude::*;

#[model(unique = "nmae", ttl = "soon")]
struct User {
    id: u64,
    name: String,
}

fn main() {
    let _ = |db: Db| db.table::<User>().all();
}
