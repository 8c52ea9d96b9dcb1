use redis_orm::prelude::*;

struct Approval;

workflow! {
    Refund;
    wait Approval as answer; //~ `Approval` cannot be stored in a run
}

fn main() {}
