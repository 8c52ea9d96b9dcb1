use redis_orm::prelude::*;

struct A;

impl Job for A {
    type Output = ();

    async fn perform(self, _: &JobContext) -> JobResult<()> {
        Ok(())
    }
}

workflow! {
    Hook(ids: Vec<u64>);
    #[job(limit(key = ids, concurrent = 1))] //~ Display
    run A;
}

fn main() {}
