//~ `get_by` needs a field that is unique
//~ find(a.eq(..).and(b.eq(..))).first()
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
    users.get_by(User::AGE, 3).await?;
    Ok(())
}

fn main() {
    let _ = mistake;
}
