use redis_orm::prelude::*;

struct A;

impl Job for A {
    type Output = ();

    async fn perform(self, _: &JobContext) -> JobResult<()> {
        Ok(())
    }
}

workflow! {
    Hook with region: String;
    #[job(limit(key = region, concurrent = 1))] //~ cannot use the worker's state
    run A;
}

fn main() {}
