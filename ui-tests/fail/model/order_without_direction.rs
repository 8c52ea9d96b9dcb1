//~ `.asc()` or `.desc()`
use redis_orm::prelude::*;

#[model]
struct User {
    email: String,
}

async fn mistake(users: Table<User>) -> redis_orm::Result<()> {
    users.all().order_by(User::EMAIL).list().await?;
    Ok(())
}

fn main() {
    let _ = mistake;
}
