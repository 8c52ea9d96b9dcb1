//! The call to `count.lua`.

use futures_util::future::try_join_all;

use super::constants::FORMAT_CONSTANTS;
use super::shards::Shards;
use crate::Result;
use crate::conn::{Script, script};

script! {
    static COUNT = Script::reads("model/store/count.lua").deriving_keys().with(&[FORMAT_CONSTANTS]);
}

/// How many records a table has.
pub(crate) struct Counts {
    pub(crate) living: usize,
    /// Those that have expired and are not swept yet.
    pub(crate) expired: usize,
}

/// Counts the records of every shard, and changes nothing.
pub(crate) async fn count(shards: &Shards) -> Result<Counts> {
    let ask = async |shard| {
        shards
            .run::<(usize, usize)>(shards.script(&COUNT, shard)?)
            .await
    };
    let counts = try_join_all(shards.each().map(ask)).await?;
    Ok(Counts {
        living: counts.iter().map(|(living, _)| living).sum(),
        expired: counts.iter().map(|(_, expired)| expired).sum(),
    })
}
