//! The call to `show.lua`.

use std::collections::BTreeMap;

use super::constants::FORMAT_CONSTANTS;
use super::engine::NO_KEY;
use super::shards::Shards;
use crate::Result;
use crate::conn::{Script, script};

script! {
    static SHOW = Script::reads("model/store/show.lua").with(&[FORMAT_CONSTANTS]);
}

/// All that one record's key holds.
pub(crate) struct Shown {
    pub(crate) fields: BTreeMap<Vec<u8>, Vec<u8>>,
    pub(crate) ttl_ms: Option<u64>,
}

/// Reads the record with this id, whatever fields it has.
pub(crate) async fn show(shards: &Shards, id: &str) -> Result<Option<Shown>> {
    let call = shards.redis()?.script(&SHOW, [shards.keys.record(id)]);
    let (fields, millis): (_, i64) = call.run().await?;
    Ok((millis != NO_KEY).then(|| Shown {
        fields,
        ttl_ms: millis.try_into().ok(),
    }))
}
