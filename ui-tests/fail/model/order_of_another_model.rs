//~ `order_by` needs a field of `User`
use redis_orm::prelude::*;

#[model(unique = "email", exclude = ["bio"])]
struct User {
    id: u64,
    email: String,
    age: u32,
    bio: String,
    tags: Vec<String>,
}

#[model]
struct Post {
    title: String,
}

async fn mistake(users: Table<User>) -> redis_orm::Result<()> {
    users.all().order_by(Post::TITLE.asc()).list().await?;
    Ok(())
}

fn main() {
    let _ = mistake;
}
