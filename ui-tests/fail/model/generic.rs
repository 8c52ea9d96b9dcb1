//~ cannot be generic
use redis_orm::prelude::*;

#[model]
struct Wrapper<T> {
    value: T,
}

fn main() {}
