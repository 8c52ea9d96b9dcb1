use redis_orm::prelude::*;

struct Socket;

struct Open;

impl Job for Open {
    type Output = Socket; //~ `Socket` cannot be stored in a run

    async fn perform(self, _: &JobContext) -> JobResult<Socket> {
        Ok(Socket)
    }
}

workflow! {
    run Open;
}

fn main() {}
