use redis_orm::prelude::*;

workflow! {
    Vote;
    #[job(timeout = "3d")]
    wait bool as vote; //~ end the statement with `timeout "3d"`
}

fn main() {}
