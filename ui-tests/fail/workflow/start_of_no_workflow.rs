use redis_orm::prelude::*;

struct Payout;

workflow! {
    Refund;
    start Payout as paid; //~ `Payout` is not a workflow
}

fn main() {}
