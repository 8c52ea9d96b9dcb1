use redis_orm::prelude::*;

workflow! {
    Nap;
    sleep "2 ours"; //~ is not a duration
}

fn main() {}
