use redis_orm::prelude::*;

#[job(zone = "Europe/Oslo")] //~ add `cron = "0 2 * * *"`
async fn tidy() -> JobResult {
    Ok(())
}

fn main() {}
