use redis_orm::prelude::*;

workflow! {
    Nap(time: std::time::Duration);
    sleep time * 2 as nap; //~ an expression in parentheses
}

fn main() {}
