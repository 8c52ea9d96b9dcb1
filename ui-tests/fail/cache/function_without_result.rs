use redis_orm::prelude::*;

#[cached]
async fn report(_db: &Db, org: u64) -> u64 { //~ must return a `Result`
    org
}

async fn _use(db: Db) {
    let _ = report(&db, 7).await;
    let _ = report::invalidate(&db, 7).await;
}

fn main() {}
