//! The call to `groups.lua`.

use crate::Result;
use crate::conn::{Script, script};
use crate::model::schema::member::{Range, past};
use crate::model::store::constants::FORMAT_CONSTANTS;
use crate::model::store::shards::Shards;

script! {
    static GROUPS = Script::reads("model/query/groups.lua").deriving_keys().with(&[FORMAT_CONSTANTS]);
}

/// The records of one shard that share a value.
pub(crate) struct Group {
    pub(crate) entry: Vec<u8>,
    pub(crate) count: usize,
    /// The field's text in one of them. There is none if the value is `None`, or if that record has just gone.
    pub(crate) text: Option<Vec<u8>>,
}

/// The groups in a range of the index on `field`.
pub(crate) async fn groups(
    shards: &Shards,
    shard: usize,
    field: &str,
    (mut low, high): Range,
) -> Result<Vec<Group>> {
    let mut groups = Vec::new();
    loop {
        let call = shards
            .script(&GROUPS, shard)?
            .arg(field)
            .arg(&low)
            .arg(&high);
        let page: Vec<(Vec<u8>, usize, Option<Vec<u8>>)> = shards.run(call).await?;
        let Some((last, ..)) = page.last() else {
            return Ok(groups);
        };
        low = past(last);
        groups.extend(
            page.into_iter()
                .map(|(entry, count, text)| Group { entry, count, text }),
        );
    }
}
