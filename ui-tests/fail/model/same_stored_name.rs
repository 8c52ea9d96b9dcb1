//~ `name` and `title` are both stored as "name"
use redis_orm::prelude::*;

#[model]
struct User {
    id: u64,
    name: String,
    #[field(rename = "name")]
    title: String,
}

fn main() {
    let _ = |db: Db| db.table::<User>().all();
}
