use redis_orm::prelude::*;

#[job]
async fn greet(name: &str) -> JobResult<usize> { //~ use an owned type such as `String`, or mark it `#[state]` or `#[context]`
    Ok(name.len())
}

async fn start(db: Db, name: &str) {
    db.start(Greet { name }).await.unwrap();
}

fn main() {}
