use redis_orm::prelude::*;

#[cached(timeout = "1s")] //~ set one inside it
async fn report(_db: &Db, org: u64) -> std::io::Result<u64> {
    Ok(org)
}

async fn _use(db: Db) {
    let _ = report(&db, 7).await;
    let _ = report::invalidate(&db, 7).await;
}

fn main() {}
