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
    run Notify { score } for score in 0..3 if score > 1; //~ `for` and `if` cannot be used together
}

fn main() {}
