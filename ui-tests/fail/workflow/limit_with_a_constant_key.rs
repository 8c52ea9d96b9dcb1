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
    #[job(limit(key = "customer", concurrent = 1))] //~ the same for every job
    run A;
}

fn main() {}
