use redis_orm::prelude::*;

struct Notify {
    score: u32,
}

impl Job for Notify {
    type Output = ();

    async fn perform(self, _: &JobContext) -> JobResult<()> {
        Ok(())
    }
}

workflow! {
    Rate(name: String);
    run Notify { score: name }; //~ expected `u32`, found `String`
}

fn main() {}
