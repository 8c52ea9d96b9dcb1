use redis_orm::prelude::*;

struct Socket;

struct A;

impl Job for A {
    type Output = ();

    async fn perform(self, _: &JobContext) -> JobResult<()> {
        Ok(())
    }
}

workflow! {
    Serve(socket: Socket); //~ `Socket` cannot be stored in a run
    run A;
}

fn main() {}
