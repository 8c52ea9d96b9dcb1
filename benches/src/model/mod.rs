//! The `model/*` and `compile/models` rows.

mod compile;
#[cfg(feature = "peers")]
mod get;
mod multi;
mod person;
#[cfg(feature = "peers")]
mod rom;
mod scale;
mod wide;

use crate::harness::Bench;

pub async fn run(bench: &mut Bench) -> anyhow::Result<()> {
    #[cfg(feature = "peers")]
    rom::run(bench).await?;
    multi::run(bench).await?;
    #[cfg(feature = "peers")]
    get::run(bench).await?;
    scale::run(bench).await?;
    wide::run(bench).await?;
    compile::run(bench).await
}
