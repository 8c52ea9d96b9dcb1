use redis_orm::prelude::*;

struct A;

impl Job for A {
    type Output = ();

    async fn perform(self, _: &JobContext) -> JobResult<()> {
        Ok(())
    }
}

workflow! {
    #[job(limit(rate = "10 a second"))] //~ such as "10/s"
    run A;
}

fn main() {}
