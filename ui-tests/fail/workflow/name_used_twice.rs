use redis_orm::prelude::*;

struct A;

impl Job for A {
    type Output = ();

    async fn perform(self, _: &JobContext) -> JobResult<()> {
        Ok(())
    }
}

workflow! {
    run A;
    run A; //~ the name `A` is used twice; give this job another with `as`
}

fn main() {}
