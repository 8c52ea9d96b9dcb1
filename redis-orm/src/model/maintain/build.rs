//! The call to `build.lua`.

use crate::Result;
use crate::base::lua::codes;
use crate::conn::{Lifetime, Script, script};
use crate::model::schema::member::{Label, ids_of};
use crate::model::store::constants::{FORMAT_CONSTANTS, IndexState};
use crate::model::store::shards::Shards;

script! {
    static BUILD = Script::writes("model/maintain/build.lua").deriving_keys().with(&[FORMAT_CONSTANTS, IndexState::CONSTANTS, Step::CONSTANTS]);
}

codes! {
    /// What to do with an index.
    pub(super) enum Step {
        /// Marks the next records for indexing. With none left, it makes the index `closing`.
        Mark as MARK = "mark",
        /// Makes a `closing` index `ready`, unless a mark is left.
        Finish as FINISH = "finish",
        /// Makes a `closing` index `building` again.
        Reopen as REOPEN = "reopen",
        /// Makes it `dropping` and removes some of its entries, and with the last of them the index.
        Drop as DROP = "drop",
        /// Goes on dropping, unless a writer that has the index has made it `building` again.
        KeepDropping as KEEP_DROPPING = "drain",
    }
}

/// Takes one step in building or dropping some indexes of one shard.
pub(super) struct Build<'a> {
    pub(super) step: Step,
    pub(super) labels: &'a [Label],
}

impl Build<'_> {
    /// Gives the ids of the records that it marked, or while a drop is unfinished, at least one id.
    pub(super) async fn send(self, shards: &Shards, shard: usize) -> Result<Vec<String>> {
        let mut call = shards.script(&BUILD, shard)?.arg(self.step.code());
        self.labels
            .iter()
            .for_each(|label| _ = call.push(&label[..]));
        let members: Vec<Vec<u8>> = shards.run(call.durable(Lifetime::Unlimited)).await?;
        Ok(ids_of(&members))
    }
}
