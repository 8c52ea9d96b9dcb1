use redis_orm::prelude::*;

struct Greet;

impl Job for Greet {
    type Output = ();

    async fn perform(self, _: &JobContext) -> JobResult {
        Ok(())
    }
}

async fn start(db: Db) -> redis_orm::Result<()> {
    let run = db.start(Greet).priority(1).await?; //~ write it as a function under `#[job]`
    run.wait().await?;
    Ok(())
}

fn main() {}
