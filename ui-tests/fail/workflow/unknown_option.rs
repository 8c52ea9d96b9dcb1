use redis_orm::prelude::*;

struct A;

impl Job for A {
    type Output = ();

    async fn perform(self, _: &JobContext) -> JobResult<()> {
        Ok(())
    }
}

workflow! {
    #[job(retrys = 1)] //~ did you mean `retries`?
    run A;
}

fn main() {}
