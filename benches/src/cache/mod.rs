//! The `cache/*` rows.

#[cfg(feature = "peers")]
mod rows;

#[cfg(feature = "peers")]
mod record;

#[cfg(feature = "peers")]
pub use rows::run;

#[cfg(not(feature = "peers"))]
pub async fn run(bench: &mut crate::harness::Bench) -> anyhow::Result<()> {
    bench.not_run("cache/*", "the peer needs the `peers` feature");
    Ok(())
}
