//! The call to `erase.lua`.

use crate::Result;
use crate::conn::{Script, script};
use crate::model::schema::relation::Rule;
use crate::model::store::constants::{FORMAT_CONSTANTS, IndexState};
use crate::model::store::shards::Shards;
use crate::model::write::op::Kind;
use crate::model::write::referrers::Obstacle;

script! {
    static ERASE = Script::frees("model/maintain/erase.lua").deriving_keys().with(&[
        FORMAT_CONSTANTS, IndexState::CONSTANTS, Rule::CONSTANTS, Obstacle::CONSTANTS, Kind::CONSTANTS,
    ]);
}

/// Deletes records of one shard, whatever their fields and the kind of their ids.
pub(super) struct Erase<'a> {
    pub(super) ids: &'a [&'a str],
    /// Whether a shard that is left empty loses even a registry that is `kept`.
    pub(super) drops_registry: bool,
    /// Whether the records that others refer to stay.
    pub(super) spares_targets: bool,
}

/// What some calls did.
#[derive(Debug, Default, Clone, Copy)]
pub(super) struct Erased {
    pub(super) keys: usize,
    /// The records that stayed for their referrers.
    pub(super) spared: usize,
}

impl std::ops::AddAssign for Erased {
    fn add_assign(&mut self, more: Self) {
        self.keys += more.keys;
        self.spared += more.spared;
    }
}

impl Erase<'_> {
    /// Calls the script until it has got through the ids.
    pub(super) async fn send(self, shards: &Shards, shard: usize) -> Result<Erased> {
        let (mut ids, mut erased) = (self.ids, Erased::default());
        loop {
            let call = shards
                .script(&ERASE, shard)?
                .arg((self.drops_registry, self.spares_targets))
                .arg(ids);
            let reply = shards.run(call).await;
            shards.note_write(shard);
            let (done, keys, spared): (usize, _, _) = reply?;
            erased += Erased { keys, spared };
            ids = ids.get(done.max(1)..).unwrap_or_default();
            if ids.is_empty() {
                return Ok(erased);
            }
        }
    }
}
