//~ `IpAddr` cannot be stored and indexed
//~ `Address` cannot be stored and indexed
//~ store a struct, or any other serde type, with `#[field(json)]`
use redis_orm::prelude::*;

struct Address;

#[model]
struct Visit {
    from: std::net::IpAddr,
    home: Address,
}

fn main() {
    let _ = |db: Db| db.table::<Visit>().all();
}
