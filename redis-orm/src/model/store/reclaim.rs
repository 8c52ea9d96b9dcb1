//! The call to `reclaim.lua`.

use futures_util::future::try_join_all;

use super::constants::FORMAT_CONSTANTS;
use super::shards::Shards;
use crate::Result;
use crate::conn::{Script, script};

script! {
    static RECLAIM = Script::tidies("model/store/reclaim.lua").deriving_keys().with(&[FORMAT_CONSTANTS]);
}

/// Removes the index entries of those of these records that the server has evicted.
pub(super) struct Reclaim<'a> {
    pub(super) ids: &'a [&'a str],
}

impl Reclaim<'_> {
    pub(super) async fn send(self, shards: &Shards) -> Result<()> {
        let mut calls = Vec::new();
        for (shard, ids) in shards.keys.by_shard(self.ids.iter().copied()) {
            calls.push(shards.run::<()>(shards.script(&RECLAIM, shard)?.arg(ids)));
        }
        try_join_all(calls).await.map(drop)
    }
}
