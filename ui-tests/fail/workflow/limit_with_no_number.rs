use redis_orm::prelude::*;

struct A;

impl Job for A {
    type Output = ();

    async fn perform(self, _: &JobContext) -> JobResult<()> {
        Ok(())
    }
}

workflow! {
    #[job(limit(name = "bank"))] //~ a limit needs
    run A;
}

fn main() {}
