//~ is not a point in time
use redis_orm::prelude::*;

#[model]
struct User {
    #[field(created)]
    created: u64,
}

fn main() {
    let _ = |db: Db| db.table::<User>().all();
}
