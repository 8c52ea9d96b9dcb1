//! `benches [FILTER]` runs the rows whose names hold `FILTER`, each beside its peer on a private server.
//! With no filter it runs the headline rows, and with `chart` it draws the last run's.

mod cache;
mod chart;
mod harness;
mod model;
mod wide;
mod workflow;

use harness::Bench;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let filter = std::env::args().nth(1);
    if filter.as_deref() == Some("chart") {
        return chart::draw();
    }
    let mut bench = Bench::new(filter);
    workflow::run(&mut bench).await?;
    cache::run(&mut bench).await?;
    model::run(&mut bench).await?;
    wide::run(&mut bench).await?;
    bench.save()
}
