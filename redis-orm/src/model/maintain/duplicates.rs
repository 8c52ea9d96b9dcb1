//! Finding the records that share a value of a unique index.

use crate::Result;
use crate::model::schema::index::Index;
use crate::model::schema::limits;
use crate::model::schema::member::{id_of, past, present};
use crate::model::store::members::Members;
use crate::model::store::shards::Shards;
use crate::model::store::sweep::sweep_shard;
use crate::value::END;

/// The most groups of duplicates that are reported, and the most ids of one group.
const MOST: usize = 1000;

/// The ids of the records that share each value, or nothing if the index is not unique.
pub(super) async fn duplicates(
    shards: &Shards,
    shard: usize,
    index: &Index,
) -> Result<Vec<Vec<String>>> {
    let mut groups = Vec::new();
    if !index.about.unique {
        return Ok(groups);
    }
    sweep_shard(shards, shard).await?;
    let members = Members::of(shards, shard);
    let mut pages = members.backwards(present(&index.label));
    let (mut previous, mut repeats) = (Vec::new(), 0);
    while groups.len() < MOST
        && let Some(page) = pages.next(limits::PAGE * 4).await?
    {
        for member in &page {
            let parts = member
                .split_inclusive(|&byte| byte == END)
                .take(index.fields.len());
            let entry = &member[..parts.map(<[u8]>::len).sum()];
            if entry == previous {
                repeats += 1;
            } else {
                (previous, repeats) = (entry.to_vec(), 0);
            }
            if repeats == 1 && groups.len() < MOST {
                // The value may have changed hands between two pages, so its holders are read in one.
                let holders = members.first(&(entry.to_vec(), past(entry)), MOST).await?;
                if holders.len() > 1 {
                    groups.push(holders.iter().map(|member| id_of(member)).collect());
                }
            }
        }
    }
    groups.reverse();
    Ok(groups)
}
