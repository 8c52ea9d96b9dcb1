//! The call to `sweep.lua`.

use futures_util::future::try_join_all;

use super::constants::FORMAT_CONSTANTS;
use super::shards::Shards;
use crate::Result;
use crate::conn::{Script, script};

script! {
    static SWEEP = Script::frees("model/store/sweep.lua").deriving_keys().in_any_order().with(&[FORMAT_CONSTANTS]);
}

/// Removes the index entries of every expired record, and gives the number of those records.
pub(crate) async fn sweep(shards: &Shards) -> Result<usize> {
    let counts = try_join_all(shards.each().map(|shard| sweep_shard(shards, shard))).await?;
    Ok(counts.iter().sum())
}

/// [`sweep`], in one shard.
pub(crate) async fn sweep_shard(shards: &Shards, shard: usize) -> Result<usize> {
    let mut total = 0;
    loop {
        let (swept, more): (usize, bool) = shards.run(shards.script(&SWEEP, shard)?).await?;
        total += swept;
        if !more {
            return Ok(total);
        }
    }
}
