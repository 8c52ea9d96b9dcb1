//~ cannot have `on_delete`
use redis_orm::prelude::*;

#[model]
struct Team {
    id: u64,
}

#[model(shards = 2)]
struct User {
    #[field(on_delete = "cascade")]
    team: Ref<Team>,
}

fn main() {
    let _ = |db: Db| db.table::<User>().all();
}
