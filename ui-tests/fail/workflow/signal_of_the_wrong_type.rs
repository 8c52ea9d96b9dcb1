use redis_orm::prelude::*;

#[derive(serde::Serialize, serde::Deserialize)]
struct Approval {
    ok: bool,
}

workflow! {
    Refund;
    wait Approval as answer timeout "3d";
}

async fn approve(run: Run<Refund>) -> redis_orm::Result<()> {
    run.signal(Refund::ANSWER, true).await //~ signal is `Approval`, not `bool`
}

fn main() {}
