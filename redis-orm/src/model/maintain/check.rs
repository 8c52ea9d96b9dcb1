//! Finding and mending disagreements between records and indexes.

use std::collections::BTreeSet;
use std::fmt;

use futures_util::future::try_join_all;
use serde::Serialize;

use super::dangling::dangling;
use super::duplicates::duplicates;
use super::inspect::{Inspect, Inspected};
use super::strays::strays;
use crate::Result;
use crate::model::schema::limits;
use crate::model::schema::member::{PRIMARY, STALE_MARK};
use crate::model::schema::memo::Memo;
use crate::model::schema::spec::Schema;
use crate::model::store::engine::Engine;
use crate::model::store::registry::Registry;
use crate::model::write::reindex::{Unreadable, reindex};

/// Something wrong with one record. From [`Table::check`](crate::Table::check).
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub struct Problem {
    /// The record's id, as in its key.
    pub id: String,
    /// What is wrong.
    pub fault: Fault,
}

/// What is wrong with a record.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Fault {
    /// Its index entries or its listed deadline are not what its hash calls for.
    Misindexed,
    /// The indexes have entries for it that no stored record accounts for.
    Stray,
    /// It does not decode, for this reason. `repair` leaves it.
    Unreadable(String),
    /// Another record has its value of this unique field. `repair` leaves both.
    Duplicate(String),
    /// This field has `on_delete`, and refers to a record that is missing or has a lifetime. `repair` leaves it.
    Dangling(String),
}

/// What [`Table::repair`](crate::Table::repair) did.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Repair {
    /// The problems that are gone.
    pub mended: Vec<Problem>,
    /// Those that take a decision: change or delete their records. Also those of a record whose indexed
    /// fields changed too often for it to be mended: call `repair` again.
    pub left: Vec<Problem>,
}

/// Finds every problem, and if it `mends`, mends those that take no decision.
pub(crate) async fn examine(engine: &Engine, mends: bool) -> Result<Repair> {
    let (shards, schema) = (&engine.shards, engine.schema);
    let (mut problems, mut registries, mut changing) =
        (BTreeSet::new(), Vec::new(), BTreeSet::new());
    for shard in shards.each() {
        registries.push(Registry::read(shards, shard).await?);
        let ids = strays(shards, shard, mends).await?.into_iter();
        problems.extend(ids.map(|id| Problem {
            id,
            fault: Fault::Stray,
        }));
    }
    for pattern in shards.keys.record_patterns() {
        let mut scan = shards.redis()?.scan(pattern);
        while let Some(keys) = scan.next_page().await? {
            let found = problems_at(engine, &registries, &keys).await?;
            let misindexed = found
                .iter()
                .filter(|problem| mends && problem.fault == Fault::Misindexed);
            let ids = misindexed.map(|problem| problem.id.clone()).collect();
            changing.extend(reindex(engine, ids, &schema.labels(), Unreadable::Skip).await?);
            problems.extend(found);
        }
    }
    // A table with a constraint has one shard.
    for index in &schema.indexes[1..] {
        let ids = duplicates(shards, 0, index).await?.into_iter().flatten();
        problems.extend(ids.map(|id| Problem {
            id,
            fault: Fault::Duplicate(index.about.name.clone()),
        }));
        let referrers = dangling(engine, index, usize::MAX).await?.into_iter();
        problems.extend(referrers.map(|(id, _)| Problem {
            id,
            fault: Fault::Dangling(index.about.name.clone()),
        }));
    }
    let (mended, left) = problems
        .into_iter()
        .partition(|problem| match problem.fault {
            Fault::Stray => mends,
            Fault::Misindexed => mends && !changing.contains(&problem.id),
            Fault::Unreadable(_) | Fault::Duplicate(_) | Fault::Dangling(_) => false,
        });
    Ok(Repair { mended, left })
}

/// The problems of the records at these keys. Its scripts share their round trips.
async fn problems_at(
    engine: &Engine,
    registries: &[Registry],
    keys: &[String],
) -> Result<Vec<Problem>> {
    let ids = keys.iter().filter_map(|key| engine.shards.keys.id_in(key));
    let (by_shard, mut batches) = (engine.shards.keys.by_shard(ids), Vec::new());
    for (&shard, ids) in &by_shard {
        for ids in ids.chunks(limits::PAGE / 4) {
            batches.push(problems_of(engine, shard, &registries[shard], ids));
        }
    }
    Ok(try_join_all(batches).await?.concat())
}

async fn problems_of(
    engine: &Engine,
    shard: usize,
    registry: &Registry,
    mut ids: &[&str],
) -> Result<Vec<Problem>> {
    let (schema, mut problems) = (engine.schema, Vec::new());
    while !ids.is_empty() {
        let records = Inspect { ids }.send(engine, shard).await?;
        let inspected;
        (inspected, ids) = ids.split_at(records.len().clamp(1, ids.len()));
        for (&id, record) in inspected.iter().zip(records) {
            let Inspected::Found { row, memo, agrees } = record else {
                continue;
            };
            let fault = match (schema.reencode)(id, &row) {
                Err(error) => Fault::Unreadable(error.to_string()),
                Ok(record) if agrees && is_current(schema, &memo, &record.memo, registry) => {
                    continue;
                }
                Ok(_) => Fault::Misindexed,
            };
            problems.push(Problem {
                id: id.to_owned(),
                fault,
            });
        }
    }
    Ok(problems)
}

/// Whether the `stored` memo is as `expected`. The two may differ in an index that is another
/// program's, or is being built, or in which the record is marked.
fn is_current(schema: &Schema, stored: &Memo, expected: &Memo, registry: &Registry) -> bool {
    let is_marked = |label: &[u8]| {
        stored.entries().any(|entry| {
            entry
                .strip_prefix(label)
                .is_some_and(|mark| mark.starts_with(STALE_MARK))
        })
    };
    let counts = |entry: &&[u8]| {
        let label = &entry[..entry.len().min(PRIMARY.len())];
        match schema.index(label) {
            Some(_) => label == PRIMARY || (registry.is_ready(label) && !is_marked(label)),
            None => registry.state(label).is_none(),
        }
    };
    let [stored, expected] = [stored, expected].map(|memo| memo.entries().collect::<BTreeSet<_>>());
    !stored.symmetric_difference(&expected).any(counts)
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let id = &self.id;
        match &self.fault {
            Fault::Misindexed => write!(f, "{id:?} disagrees with its index entries"),
            Fault::Stray => write!(f, "{id:?} has index entries that no record accounts for"),
            Fault::Unreadable(reason) => f.write_str(reason),
            Fault::Dangling(field) => write!(
                f,
                "the `{field}` of {id:?} refers to a record that is missing or has a lifetime"
            ),
            Fault::Duplicate(field) => write!(f, "{id:?} shares its `{field}` with another record"),
        }
    }
}
