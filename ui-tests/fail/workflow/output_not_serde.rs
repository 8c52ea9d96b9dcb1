use redis_orm::prelude::*;

struct Socket;

struct Open;

impl Job for Open {
    type Output = Socket; //~ consider adding `#[derive(serde::Serialize)]`

    async fn perform(self, _: &JobContext) -> JobResult<Socket> {
        Ok(Socket)
    }
}

workflow! {
    run Open;
}

fn main() {}
