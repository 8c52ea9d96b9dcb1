//~ an enum becomes a field with `#[derive(Field)]`
use redis_orm::prelude::*;

#[model]
enum Status {
    Open,
}

fn main() {}
