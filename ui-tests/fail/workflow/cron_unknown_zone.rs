use redis_orm::prelude::*;

#[job(cron = "0 2 * * *", zone = "Europe/Olso")] //~ did you mean `Europe/Oslo`?
async fn tidy() -> JobResult {
    Ok(())
}

fn main() {}
