use redis_orm::prelude::*;

struct Notify {
    score: u32,
}

impl Job for Notify {
    type Output = ();

    async fn perform(self, _: &JobContext) -> JobResult<()> {
        Ok(())
    }
}

workflow! {
    run Notify {}; //~ missing field `score`
}

fn main() {}
