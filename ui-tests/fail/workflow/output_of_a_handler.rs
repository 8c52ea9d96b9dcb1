use redis_orm::prelude::*;

#[job]
async fn count() -> JobResult<u32> {
    Ok(1)
}

workflow! {
    run Count as first;
    finally run Count as last;
    output last; //~ name a job of the graph
}

fn main() {}
