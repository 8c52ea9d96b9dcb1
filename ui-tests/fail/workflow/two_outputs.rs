use redis_orm::prelude::*;

#[job]
async fn count() -> JobResult<u32> {
    Ok(1)
}

workflow! {
    run Count as first;
    run Count as second;
    output first;
    output second; //~ a workflow has one `output`
}

fn main() {}
