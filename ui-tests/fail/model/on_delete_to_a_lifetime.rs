//~ has a `ttl` or `shards`
use redis_orm::prelude::*;

#[model(ttl = "1h")]
struct Team {
    id: u64,
}

#[model]
struct User {
    #[field(on_delete = "cascade")]
    team: Ref<Team>,
}

fn main() {
    let _ = |db: Db| db.table::<User>().all();
}
