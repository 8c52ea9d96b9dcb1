use redis_orm::prelude::*;

struct Score;

impl Job for Score {
    type Output = u32;

    async fn perform(self, _: &JobContext) -> JobResult<u32> {
        Ok(1)
    }
}

workflow! {
    Rate(score: u32);
    run Score as score; //~ the name `score` is used twice
}

fn main() {}
