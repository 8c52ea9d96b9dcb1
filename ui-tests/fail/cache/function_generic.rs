use redis_orm::prelude::*;

#[cached]
async fn report<T: Into<u64>>(_db: &Db, #[skip] org: T) -> std::io::Result<u64> { //~ cannot be generic
    Ok(org.into())
}

fn main() {}
