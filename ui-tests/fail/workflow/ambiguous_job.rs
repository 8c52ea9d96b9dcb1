use redis_orm::prelude::*;

struct A;

impl Job for A {
    type Output = ();

    async fn perform(self, _: &JobContext) -> JobResult<()> {
        Ok(())
    }
}

struct B;

impl Job for B {
    type Output = ();

    async fn perform(self, _: &JobContext) -> JobResult<()> {
        Ok(())
    }
}

workflow! {
    run A as first;
    run A as second;
    run B after [A]; //~ `A` is ambiguous; write `first` or `second`
}

fn main() {}
