//~ `Address` cannot be stored in a model
//~ #[field(json)]
use redis_orm::prelude::*;

struct Address;

#[model(exclude = ["home"])]
struct User {
    id: u64,
    name: String,
    home: Address,
}

fn main() {
    let _ = |db: Db| db.table::<User>().all();
}
