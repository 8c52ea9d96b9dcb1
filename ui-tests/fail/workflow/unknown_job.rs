use redis_orm::prelude::*;

struct Score;

impl Job for Score {
    type Output = u32;

    async fn perform(self, _: &JobContext) -> JobResult<u32> {
        Ok(1)
    }
}

struct A;

impl Job for A {
    type Output = ();

    async fn perform(self, _: &JobContext) -> JobResult<()> {
        Ok(())
    }
}

workflow! {
    run Score;
    run A after [Scroe]; //~ no job `Scroe` in this workflow; did you mean `Score`?
}

fn main() {}
