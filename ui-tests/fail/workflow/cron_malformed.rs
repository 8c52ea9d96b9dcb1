use redis_orm::prelude::*;

#[job(cron = "0 25 * * *")] //~ write minute, hour, day, month and weekday
async fn tidy() -> JobResult {
    Ok(())
}

fn main() {}
