//~ `on_delete` needs a `Ref`
use redis_orm::prelude::*;

#[model]
struct User {
    #[field(on_delete = "cascade")]
    team: u64,
}

fn main() {
    let _ = |db: Db| db.table::<User>().all();
}
