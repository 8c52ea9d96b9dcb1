use redis_orm::prelude::*;

#[cached(ttl = "1m", refresh = "1m")] //~ `refresh` must be shorter than `ttl`
async fn report(_db: &Db, org: u64) -> std::io::Result<u64> {
    Ok(org)
}

async fn _use(db: Db) {
    let _ = report(&db, 7).await;
    let _ = report::invalidate(&db, 7).await;
}

fn main() {}
