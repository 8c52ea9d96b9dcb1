//~ use a `Vec`
use redis_orm::prelude::*;

#[model]
struct Post {
    tags: std::collections::HashSet<String>,
}

fn main() {}
