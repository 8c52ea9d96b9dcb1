//! The call to `inspect.lua`.

use crate::Result;
use crate::base::pack::Pack;
use crate::conn::{Script, script};
use crate::model::schema::memo::Memo;
use crate::model::schema::row::Row;
use crate::model::store::constants::FORMAT_CONSTANTS;
use crate::model::store::engine::Engine;

script! {
    static INSPECT = Script::reads("model/maintain/inspect.lua").deriving_keys().with(&[FORMAT_CONSTANTS]);
}

/// Reads some records of one shard, each together with all that the table holds about it.
pub(super) struct Inspect<'a> {
    pub(super) ids: &'a [&'a str],
}

pub(super) enum Inspected {
    /// It has expired or was deleted.
    Gone,
    Found {
        row: Row,
        memo: Memo,
        /// Whether the index has the memo's members, and the listed deadline is the key's own.
        agrees: bool,
    },
}

impl Inspect<'_> {
    /// Gives the first of the records: as many as one script can read, and at least one.
    pub(super) async fn send(self, engine: &Engine, shard: usize) -> Result<Vec<Inspected>> {
        let mut names = Pack::default();
        names.texts(&engine.schema.names);
        let call = engine
            .shards
            .script(&INSPECT, shard)?
            .arg(names.0)
            .arg(self.ids);
        let reply: Vec<(Vec<u8>, Vec<u8>, bool)> = engine.shards.run(call).await?;
        let inspected = reply.into_iter().map(|(fields, memo, agrees)| {
            let found = |row| Inspected::Found {
                row,
                memo: Memo(memo),
                agrees,
            };
            Ok(Row::from_packed(fields)?.map_or(Inspected::Gone, found))
        });
        inspected.collect()
    }
}
