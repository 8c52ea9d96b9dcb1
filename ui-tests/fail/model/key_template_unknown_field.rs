//~ no field `usr`; did you mean `user`?
use redis_orm::prelude::*;

#[derive(Key)]
#[key("session:{usr}")]
struct Session {
    user: u64,
}

fn main() {}
