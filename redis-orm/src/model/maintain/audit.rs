//! The call to `audit.lua`.

use crate::Result;
use crate::base::lua::codes;
use crate::conn::{Script, script};
use crate::model::store::constants::FORMAT_CONSTANTS;
use crate::model::store::shards::Shards;

script! {
    static AUDIT = Script::tidies("model/maintain/audit.lua").deriving_keys().with(&[FORMAT_CONSTANTS, Items::CONSTANTS]);
}

codes! {
    /// What is audited.
    pub(super) enum Items {
        /// Ids that have a memo or a deadline.
        Ids as IDS = "ids",
        /// Members of the index.
        Members as MEMBERS = "members",
    }
}

/// Finds which of some items of a shard's own keys belong to no record.
pub(super) struct Audit<'a> {
    pub(super) kind: Items,
    pub(super) items: &'a [Vec<u8>],
    /// Whether to remove those.
    pub(super) removes: bool,
}

impl Audit<'_> {
    /// Gives the id in each such item.
    pub(super) async fn send(self, shards: &Shards, shard: usize) -> Result<Vec<String>> {
        let call = shards
            .script(&AUDIT, shard)?
            .arg((self.kind.code(), self.removes));
        let ids: Vec<Vec<u8>> = shards.run(call.arg(self.items)).await?;
        Ok(ids
            .iter()
            .map(|id| String::from_utf8_lossy(id).into_owned())
            .collect())
    }
}
