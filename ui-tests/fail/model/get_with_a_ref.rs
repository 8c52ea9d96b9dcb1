//~ reference.load(&table)
use redis_orm::prelude::*;

#[model]
struct User {
    email: String,
}

async fn mistake(users: Table<User>, author: Ref<User>) -> redis_orm::Result<()> {
    users.get(&author).await?;
    Ok(())
}

fn main() {
    let _ = mistake;
}
