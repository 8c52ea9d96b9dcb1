//~ expected a value for a `u32` field, found `&str`
use redis_orm::prelude::*;

#[model(unique = "email", exclude = ["bio"])]
struct User {
    id: u64,
    email: String,
    age: u32,
    bio: String,
    tags: Vec<String>,
}

async fn mistake(users: Table<User>) -> redis_orm::Result<()> {
    users.find(User::AGE.eq("ten")).list().await?;
    Ok(())
}

fn main() {
    let _ = mistake;
}
