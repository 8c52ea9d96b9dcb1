//~ a record's id cannot be changed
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
    users.update(1).set(User::ID, 2).await?;
    Ok(())
}

fn main() {
    let _ = mistake;
}
