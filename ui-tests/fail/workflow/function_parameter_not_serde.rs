use redis_orm::prelude::*;

struct Socket;

#[job]
async fn serve(socket: Socket) -> JobResult { //~ `Socket` cannot be stored in a run
    let Socket = socket;
    Ok(())
}

fn main() {}
