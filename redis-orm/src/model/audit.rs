//! Finding what a table's own keys hold for no record.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use futures_util::future::try_join_all;

use super::encode::Memo;
use super::keys::{Keys, shard_script};
use super::limits;
use super::pace::Pace;
use crate::Result;
use crate::conn::{Cursor, Script};

static AUDIT: Script = shard_script!(Tidies, "lua/audit.lua");

/// The bytes from which a memo is long. The script would read all of it again for each of its members.
const LONG: usize = 1024;
/// The most members of long memos that are remembered, so that the script need not be asked.
const REMEMBERED: usize = 4 << 20;
/// The command that walks each key, its name, what its items are, and how many of them make a page.
const WALKS: [(&str, &str, &str, usize); 3] = [
    ("HSCAN", "memos", "ids", 50),
    ("ZSCAN", "deadlines", "ids", 50),
    ("ZSCAN", "index", "members", limits::PAGE),
];

impl Keys {
    /// The ids of what belongs to no record. With `mend`, it is removed.
    pub(super) async fn strays(
        &self,
        shard: usize,
        mend: bool,
        pace: &mut Pace<'_>,
    ) -> Result<Vec<String>> {
        let (mut strays, mut known, hasher) = (Vec::new(), HashSet::new(), RandomState::new());
        let redis = self.db.redis();
        for (command, name, kind, size) in WALKS {
            let (key, mut cursor, mut done) = (self.key(shard, name), Cursor::default(), false);
            while !done {
                let scan = redis.scan_key(command, &key, &mut cursor, pace.page(size));
                let page: Vec<(Vec<u8>, Vec<u8>)>;
                (page, done) = pace.during(scan).await?;
                let mut items = Vec::with_capacity(page.len());
                for (item, value) in page {
                    if value.len() >= LONG && known.len() < REMEMBERED {
                        known.extend(
                            Memo(value)
                                .members(&item)
                                .map(|member| hasher.hash_one(member.concat())),
                        );
                    }
                    if !known.contains(&hasher.hash_one(&item)) {
                        items.push(item);
                    }
                }
                let audits = items.chunks(size);
                let audits = audits.map(|items| self.audit(shard, kind, mend, items));
                strays.extend(try_join_all(audits).await?.concat());
            }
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
        let call = self.script(&AUDIT, shard).arg(kind).arg(mend).arg(items);
        let ids: Vec<Vec<u8>> = self.run(call).await?;
        Ok(ids
            .iter()
            .map(|id| String::from_utf8_lossy(id).into_owned())
            .collect())
    }
}
