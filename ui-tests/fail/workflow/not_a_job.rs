use redis_orm::prelude::*;

struct Plain;

workflow! {
    run Plain; //~ `Plain` is not a job
}

fn main() {}
