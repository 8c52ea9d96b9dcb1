//~ borrow of moved value: `ann`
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
    let mut ann = users.get(1).await?.unwrap();
    ann.delete().await?;
    ann.save().await?;
    Ok(())
}

fn main() {
    let _ = mistake;
}
