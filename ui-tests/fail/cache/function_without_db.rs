use redis_orm::prelude::*;

#[cached]
async fn report(org: u64) -> std::io::Result<u64> { //~ add `db: &Db` before it
    Ok(org)
}

async fn _use() {
    let _ = report(7).await;
}

fn main() {}
