//~ leaves out `{device}`
use redis_orm::prelude::*;

#[derive(Key)]
#[key("session:{user}")]
struct Session {
    user: u64,
    device: String,
}

fn main() {}
