//! Finding the references that a relation would not have allowed.

use futures_util::future::try_join_all;
use redis::Cmd;

use crate::Result;
use crate::model::schema::index::Index;
use crate::model::schema::limits;
use crate::model::schema::member::{id_of, ids_of, present};
use crate::model::store::engine::Engine;
use crate::model::store::members::Members;
use crate::model::store::sweep::sweep_shard;
use crate::model::write::reindex::{Unreadable, reindex};
use crate::value::END;

/// What `PTTL` gives for a key that has no lifetime.
const LASTS: i64 = -1;

/// Makes sure that the target of a relation knows of it, which any write of a referrer does.
pub(super) async fn register(engine: &Engine, index: &Index) -> Result<()> {
    if index.relation.is_some() {
        let first = Members::of(&engine.shards, 0)
            .first(&present(&index.label), 16)
            .await?;
        reindex(engine, ids_of(&first), &[index.label], Unreadable::Skip).await?;
    }
    Ok(())
}

/// Up to about `most` records that refer to one which is missing or has a lifetime, each with that one's id.
/// There are none unless the index is a relation's.
pub(super) async fn dangling(
    engine: &Engine,
    index: &Index,
    most: usize,
) -> Result<Vec<(String, String)>> {
    let (shards, mut found) = (&engine.shards, Vec::new());
    let Some(relation) = index.relation else {
        return Ok(found);
    };
    sweep_shard(shards, 0).await?;
    let (members, targets) = (Members::of(shards, 0), shards.beside(relation.target));
    let target_of = |member: &[u8]| {
        let entry = member.split(|&byte| byte == END).next().unwrap_or_default();
        String::from_utf8_lossy(&entry[index.label.len() + b"=".len()..]).into_owned()
    };
    let mut pages = members.backwards(present(&index.label));
    while found.len() < most
        && let Some(page) = pages.next(limits::PAGE).await?
    {
        let groups = Vec::from_iter(page.chunk_by(|a, b| target_of(a) == target_of(b)));
        let reads = Vec::from_iter(groups.iter().map(|group| {
            shards.read::<i64>(Cmd::pttl(targets.keys.record(&target_of(&group[0]))))
        }));
        for (group, lifetime) in groups.into_iter().zip(try_join_all(reads).await?) {
            for member in if lifetime == LASTS { &[] } else { group } {
                // The referrer may have gone with its target since the page was read.
                if members.contains(member).await? {
                    found.push((id_of(member), target_of(member)));
                }
            }
        }
    }
    Ok(found)
}
