use redis_orm::prelude::*;

#[cached]
async fn report(_db: &Db, rate: f64) -> std::io::Result<u64> { //~ `f64` cannot be part of a key
    Ok(rate as u64)
}

async fn _use(db: Db) {
    let _ = report(&db, 0.5).await;
    let _ = report::invalidate(&db, 0.5).await;
}

fn main() {}
