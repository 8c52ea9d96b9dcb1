//! Writing records' index entries again, from what their hashes hold.

use std::collections::VecDeque;

use super::bulk::apply_each;
use super::op::Op;
use super::send::found;
use crate::model::schema::limits;
use crate::model::schema::member::{Label, id_of, ids_of, marks};
use crate::model::store::engine::Engine;
use crate::model::store::members::Members;
use crate::{Error, Result};

/// How often a record that keeps changing is read again.
const ATTEMPTS: usize = 8;

/// What reindexing does with a record that does not decode.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unreadable {
    Fail,
    /// It keeps its entries and its marks.
    Skip,
}

/// Writes the entries of these records. For a record that changes meanwhile, it writes only those in
/// the indexes that are `needed`. It gives the ids of the records in which their fields kept changing.
pub(crate) async fn reindex(
    engine: &Engine,
    mut ids: Vec<String>,
    needed: &[Label],
    unreadable: Unreadable,
) -> Result<Vec<String>> {
    let (schema, all) = (engine.schema, engine.schema.labels());
    for attempt in 0..ATTEMPTS {
        let labels = if attempt == 0 { &all } else { needed };
        let mut ops = Vec::with_capacity(ids.len());
        for (id, row) in ids.iter().zip(engine.get_many(&ids).await?) {
            ops.push(match row {
                Some(row) => match (schema.reencode)(id, &row) {
                    Ok(record) => Op::reindex(schema, &record, &row, labels),
                    Err(_) if unreadable == Unreadable::Skip => continue,
                    Err(error) => return Err(error),
                },
                None => Op::reclaim(schema, id),
            });
        }
        ids.clear();
        for outcome in apply_each(engine, ops).await {
            match found(outcome) {
                Err(Error::Conflict { id, .. }) => ids.push(id),
                outcome => _ = outcome?,
            }
        }
        if ids.is_empty() {
            break;
        }
    }
    Ok(ids)
}

/// Reindexes the records that are marked in any of these indexes. If a program that lacks an index
/// keeps changing its field in some record, the others are done and that record's id is given.
pub(crate) async fn reindex_marked(
    engine: &Engine,
    shard: usize,
    labels: &[Label],
    unreadable: Unreadable,
) -> Result<Option<String>> {
    let members = Members::of(&engine.shards, shard);
    let walks = labels
        .iter()
        .map(|&label| (label, members.backwards(marks(&label))));
    let (mut walks, mut stuck) = (VecDeque::from_iter(walks), None);
    // The indexes take turns, or each would have all the marks made while those before it were done.
    while let Some((label, mut pages)) = walks.pop_front() {
        let Some(page) = pages.next(limits::PAGE).await? else {
            continue;
        };
        walks.push_back((label, pages));
        let changing = reindex(engine, ids_of(&page), &[label], unreadable).await?;
        for mark in page.iter().filter(|mark| changing.contains(&id_of(mark))) {
            // If the writer that won has the index, it has written the entry and removed the mark.
            if stuck.is_none() && members.contains(mark).await? {
                stuck = Some(id_of(mark));
            }
        }
    }
    Ok(stuck)
}
