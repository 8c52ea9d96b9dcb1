use redis_orm::prelude::*;

#[job(every = "1h")] //~ use `db.schedule(name, inputs)`
async fn tidy(_days: u32) -> JobResult {
    Ok(())
}

fn main() {}
