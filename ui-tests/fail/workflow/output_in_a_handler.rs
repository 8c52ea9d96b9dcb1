use redis_orm::prelude::*;

struct Score;

impl Job for Score {
    type Output = u32;

    async fn perform(self, _: &JobContext) -> JobResult<u32> {
        Ok(1)
    }
}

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
    run Score as score;
    finally run Notify { score }; //~ see only the inputs and the state
}

fn main() {}
