use redis_orm::prelude::*;

workflow! {
    Vote;
    wait bool as votes for _ in 0..3; //~ `start` a workflow that does
}

fn main() {}
