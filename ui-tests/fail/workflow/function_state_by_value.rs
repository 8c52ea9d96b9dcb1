use redis_orm::prelude::*;

struct App;

#[job]
async fn tidy(#[state] _app: App) -> JobResult { //~ take it by reference
    Ok(())
}

fn main() {}
