use redis_orm::prelude::*;

struct Score;

impl Job for Score {
    type Output = u32;

    async fn perform(self, _: &JobContext) -> JobResult<u32> {
        Ok(1)
    }
}

struct Say {
    text: String,
}

impl Job for Say {
    type Output = ();

    async fn perform(self, _: &JobContext) -> JobResult<()> {
        Ok(())
    }
}

workflow! {
    run Score as score;
    run Say { text: format!("{score:>5}") }; //~ add `after [score]`
}

fn main() {}
