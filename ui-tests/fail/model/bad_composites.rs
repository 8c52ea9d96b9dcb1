//~ no field `cty`
//~ is stored as JSON
//~ is listed twice
//~ two or more fields
use redis_orm::prelude::*;

#[model(composite = [("cty", "age"), ("age", "tags"), ("age", "age"), "city"])]
struct User {
    city: String,
    age: u32,
    #[field(json)]
    tags: Vec<u8>,
}

fn main() {
    let _ = |db: Db| db.table::<User>().all();
}
