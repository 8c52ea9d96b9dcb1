use redis_orm::prelude::*;

struct Mailer;

#[job]
async fn send(#[state] _mailer: &Mailer) -> JobResult {
    Ok(())
}

workflow! {
    Signup with port: u16;
    run Send; //~ impl AsRef<Mailer>
}

fn main() {}
