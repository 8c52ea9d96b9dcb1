use redis_orm::prelude::*;

#[cached]
fn report(_db: &Db, org: u64) -> std::io::Result<u64> { //~ make it an `async fn`
    Ok(org)
}

async fn _use(db: Db) {
    let _ = report(&db, 7);
    let _ = report::invalidate(&db, 7).await;
}

fn main() {}
