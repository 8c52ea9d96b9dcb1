use redis_orm::prelude::*;

#[model(id = "email")]
struct User {
    #[field(ignore_case)] //~ add `unique = "email"`
    email: String,
}

fn main() {}
