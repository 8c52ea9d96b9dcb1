use redis_orm::prelude::*;

workflow! {
    Empty; //~ a workflow needs a job
}

fn main() {}
