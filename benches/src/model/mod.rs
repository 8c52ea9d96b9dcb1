//! The `model/*` and `compile/models` rows.

mod compile;
mod features;
mod get;
mod multi;
pub mod person;
mod rom;
mod scale;

use crate::harness::Bench;

pub async fn run(bench: &mut Bench) -> anyhow::Result<()> {
    rom::run(bench).await?;
    multi::run(bench).await?;
    get::run(bench).await?;
    features::run(bench).await?;
    scale::run(bench).await?;
    compile::run(bench).await
}
