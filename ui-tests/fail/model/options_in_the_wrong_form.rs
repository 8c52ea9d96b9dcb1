//~ as in `unique = "field"`
//~ ["a", "b"]
//~ #[model(unique = "field")]
//~ whole number
use redis_orm::prelude::*;

#[model(unique("a"), exclude = "a, b", near = -1)]
struct User {
    #[field(unique)]
    a: u8,
    b: u8,
}

fn main() {
    let _ = |db: Db| db.table::<User>().all();
}
