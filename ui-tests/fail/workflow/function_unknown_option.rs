use redis_orm::prelude::*;

#[job(tll = "1h")] //~ did you mean `ttl`?
async fn tidy() -> JobResult {
    Ok(())
}

fn main() {}
