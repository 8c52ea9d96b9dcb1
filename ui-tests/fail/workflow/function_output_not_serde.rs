use redis_orm::prelude::*;

struct Socket;

#[job]
async fn open() -> JobResult<Socket> { //~ `Socket` cannot be stored in a run
    Ok(Socket)
}

fn main() {}
