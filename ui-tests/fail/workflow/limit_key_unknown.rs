use redis_orm::prelude::*;

struct A;

impl Job for A {
    type Output = ();

    async fn perform(self, _: &JobContext) -> JobResult<()> {
        Ok(())
    }
}

workflow! {
    Hook(customer: u64);
    #[job(limit(key = costumer, concurrent = 1))] //~ cannot find value `costumer`
    run A;
}

fn main() {}
