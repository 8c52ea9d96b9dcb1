use redis_orm::prelude::*;

#[job]
async fn count() -> u32 { //~ write `-> JobResult<T>`
    1
}

fn main() {}
