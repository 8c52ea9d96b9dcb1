use redis_orm::prelude::*;

#[job]
fn double(n: u32) -> JobResult<u32> { //~ make it an `async fn`
    Ok(n * 2)
}

workflow! {
    run Double { n: 1 };
}

fn main() {}
