//~ as in `retries = 3`
//~ as in `delay = "10s"`
use redis_orm::prelude::*;

struct A;

impl Job for A {
    type Output = ();

    async fn perform(self, _: &JobContext) -> JobResult<()> {
        Ok(())
    }
}

workflow! {
    #[job(retries = -1, delay = some_call())]
    run A;
}

fn main() {}
