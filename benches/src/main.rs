//! Runs each row beside its peer, on a private server. `benches [FILTER]` runs the rows whose names
//! hold `FILTER`; with none, the headline rows.

mod cache;
mod harness;
mod model;
mod workflow;

use harness::Bench;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let mut bench = Bench::new(std::env::args().nth(1));
    cache::run(&mut bench).await?;
    model::run(&mut bench).await?;
    workflow::run(&mut bench).await?;
    bench.save()
}
