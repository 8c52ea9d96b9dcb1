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
    Welcome(#[serde(skip)] score: u32); //~ every input is stored as it is
    run Notify { score };
}

fn main() {}
