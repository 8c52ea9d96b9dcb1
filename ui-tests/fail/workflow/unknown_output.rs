use redis_orm::prelude::*;

#[job]
async fn count() -> JobResult<u32> {
    Ok(1)
}

workflow! {
    Tally;
    run Count as total;
    output totl; //~ no job `totl` in this workflow; did you mean `total`?
}

fn main() {
    let _ = Tally::OUTPUT;
}
