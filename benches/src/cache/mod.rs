//! The `cache/*` rows.

use crate::harness::Bench;

pub async fn run(_bench: &mut Bench) -> anyhow::Result<()> {
    Ok(())
}
