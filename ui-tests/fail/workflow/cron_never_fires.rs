use redis_orm::prelude::*;

#[job(cron = "0 0 30 2 *")] //~ this schedule never fires
async fn tidy() -> JobResult {
    Ok(())
}

fn main() {}
