use redis_orm::prelude::*;

//~ declare `Low` before `High`
#[derive(Field)]
enum Priority {
    High = 2,
    Low = 1,
}

fn main() {}
