//! Finding what a shard's own keys hold for no record.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use futures_util::future::try_join_all;

use super::audit::{Audit, Items};
use crate::Result;
use crate::conn::Cursor;
use crate::model::schema::limits;
use crate::model::schema::memo::Memo;
use crate::model::store::keys::{DEADLINES, INDEX, MEMOS};
use crate::model::store::shards::Shards;

/// The script reads a record's whole memo for each of its members. So the members of a memo with this
/// many bytes are remembered here, and the script is not asked about them.
const LONG_MEMO: usize = 1024;
/// The most members that are remembered.
const REMEMBERED: usize = 4 << 20;
/// For each key: the command that scans it, its name, what its items are, and how many make a page.
const SCANS: [(&str, &str, Items, usize); 3] = [
    ("HSCAN", MEMOS, Items::Ids, 50),
    ("ZSCAN", DEADLINES, Items::Ids, 50),
    ("ZSCAN", INDEX, Items::Members, limits::PAGE),
];

/// Gives the ids of what belongs to no record, and if it `removes`, removes that.
pub(super) async fn strays(shards: &Shards, shard: usize, removes: bool) -> Result<Vec<String>> {
    let (mut strays, mut known, hasher) = (Vec::new(), HashSet::new(), RandomState::new());
    for (command, name, kind, size) in SCANS {
        let (key, mut cursor, mut done) = (shards.keys.key(shard, name), Cursor::default(), false);
        while !done {
            let page: Vec<(Vec<u8>, Vec<u8>)>;
            (page, done) = shards
                .redis()?
                .scan_key(command, &key, &mut cursor, size)
                .await?;
            let mut items = Vec::with_capacity(page.len());
            for (item, value) in page {
                if value.len() >= LONG_MEMO && known.len() < REMEMBERED {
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
            let audits = items.chunks(size).map(|items| {
                Audit {
                    kind,
                    items,
                    removes,
                }
                .send(shards, shard)
            });
            strays.extend(try_join_all(audits).await?.concat());
        }
    }
    Ok(strays)
}
