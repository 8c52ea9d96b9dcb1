//~ use a range
use redis_orm::prelude::*;

#[model]
struct User {
    age: u32,
}

fn main() {
    let _ = |db: Db| db.table().find(User::AGE.starts_with(1));
}
