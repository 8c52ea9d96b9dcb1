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
    Welcome(best: Option<u32>);
    run Notify { score } if let Some(score) = best; //~ to run the job on an `Option`'s value, write `for value in option`
}

fn main() {}
