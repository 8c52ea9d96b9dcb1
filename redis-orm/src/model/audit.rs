//! Finding what a table's own keys hold for no record.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use super::encode::Memo;
use super::keys::{Keys, shard_script};
use super::limits;
use crate::Result;
use crate::conn::{Cursor, Script};

static AUDIT: Script = shard_script!(Tidies, "lua/audit.lua");

/// The bytes from which a memo is long. The script would read all of it again for each of its members.
const LONG: usize = 1024;
/// The most members of long memos that are remembered, so that the script need not be asked.
const REMEMBERED: usize = 4 << 20;

impl Keys {
    /// The ids of what belongs to no record. With `mend`, it is removed.
    pub(super) async fn strays(&self, shard: usize, mend: bool) -> Result<Vec<String>> {
        let (mut strays, mut known, hasher) = (Vec::new(), HashSet::new(), RandomState::new());
        for (command, name) in [("HSCAN", "memos"), ("ZSCAN", "deadlines")] {
            let (key, mut cursor, mut done) = (self.key(shard, name), Cursor::default(), false);
            while !done {
                let page: Vec<(Vec<u8>, Vec<u8>)>;
                (page, done) = self
                    .db
                    .redis()
                    .scan_key(command, &key, &mut cursor, 50)
                    .await?;
                let mut ids = Vec::with_capacity(page.len());
                for (id, value) in page {
                    if value.len() >= LONG && known.len() < REMEMBERED {
                        known.extend(
                            Memo(value)
                                .members(&id)
                                .map(|member| hasher.hash_one(member.concat())),
                        );
                    }
                    ids.push(id);
                }
                strays.extend(self.audit(shard, "ids", mend, &ids).await?);
            }
        }
        let mut members = self.all_members(shard);
        while let Some(mut page) = members.next_page(limits::PAGE).await? {
            page.retain(|member| !known.contains(&hasher.hash_one(member)));
            strays.extend(self.audit(shard, "members", mend, &page).await?);
        }
        Ok(strays)
    }

    async fn audit(
        &self,
        shard: usize,
        kind: &str,
        mend: bool,
        items: &[Vec<u8>],
    ) -> Result<Vec<String>> {
        if items.is_empty() {
            return Ok(Vec::new());
        }
        let call = self.script(&AUDIT, shard).arg(kind).arg(mend).arg(items);
        let ids: Vec<Vec<u8>> = self.run(call).await?;
        Ok(ids
            .iter()
            .map(|id| String::from_utf8_lossy(id).into_owned())
            .collect())
    }
}
