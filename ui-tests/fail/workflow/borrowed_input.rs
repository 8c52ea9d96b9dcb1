use redis_orm::prelude::*;

#[job]
async fn greet(name: String) -> JobResult<String> {
    Ok(name)
}

workflow! {
    #[derive(Debug)]
    Welcome(name: &str); //~ use an owned type, such as `String`
    run Greet { name: name.to_owned() };
}

async fn start(db: Db, name: &str) {
    db.start(Welcome { name }).await.unwrap();
}

fn main() {}
