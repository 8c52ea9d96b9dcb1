//! The call to `erase.lua`.

use crate::Result;
use crate::conn::{Script, script};
use crate::model::store::constants::FORMAT_CONSTANTS;
use crate::model::store::shards::Shards;

script! {
    static ERASE = Script::frees("model/maintain/erase.lua").deriving_keys().with(&[FORMAT_CONSTANTS]);
}

/// Deletes records of one shard, whatever their fields and the kind of their ids.
pub(super) struct Erase<'a> {
    pub(super) ids: &'a [&'a str],
    /// Whether a shard that is left empty loses even a registry that is `kept`.
    pub(super) drops_registry: bool,
}

struct Erased {
    /// How many of the ids it got through.
    ids: usize,
    keys: usize,
}

impl Erase<'_> {
    /// Calls the script until it has got through the ids, and gives the number of keys removed.
    pub(super) async fn send(self, shards: &Shards, shard: usize) -> Result<usize> {
        let (mut ids, mut removed) = (self.ids, 0);
        loop {
            let call = shards
                .script(&ERASE, shard)?
                .arg(self.drops_registry)
                .arg(ids);
            let erased = shards.run(call).await;
            shards.note_write(shard);
            let erased = erased.map(|(ids, keys)| Erased { ids, keys })?;
            removed += erased.keys;
            ids = ids.get(erased.ids.max(1)..).unwrap_or_default();
            if ids.is_empty() {
                return Ok(removed);
            }
        }
    }
}
