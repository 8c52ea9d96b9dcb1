use redis_orm::prelude::*;

struct A;

impl Job for A {
    type Output = ();

    async fn perform(self, _: &JobContext) -> JobResult<()> {
        Ok(())
    }
}

workflow! {
    #[job(limit(concurrent = 0))] //~ at least 1
    run A;
}

fn main() {}
