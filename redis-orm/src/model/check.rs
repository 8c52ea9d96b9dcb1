//! Finding and mending disagreements between records and indexes.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Serialize;

use super::encode::Memo;
use super::engine::Engine;
use super::keys::shard_script;
use super::limits;
use super::pack::Pack;
use super::registry::{Registry, Unreadable};
use super::row::Row;
use super::schema::PRIMARY;
use super::{Model, Table};
use crate::Result;
use crate::conn::Script;

static INSPECT: Script = shard_script!(Reads, "lua/inspect.lua");

/// Something wrong with one record. From [`Table::check`].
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
}

/// What [`Table::repair`] did.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Repair {
    /// The problems that are gone.
    pub mended: Vec<Problem>,
    /// Those that take a decision: change or delete their records.
    pub left: Vec<Problem>,
}

impl<M: Model> Table<M> {
    /// Compares every record with the indexes, changes nothing, and gives what disagrees.
    ///
    /// It is safe on a table in use. It scans the server's keys, to find hashes that no index knows of.
    pub async fn check(&self) -> Result<Vec<Problem>> {
        self.engine
            .traced("check", self.engine.examine(false))
            .await
    }

    /// Makes the indexes agree with the records, whose hashes it takes as the truth.
    pub async fn repair(&self) -> Result<Repair> {
        let problems = self
            .engine
            .traced("repair", self.engine.examine(true))
            .await?;
        let (mended, left) = problems
            .into_iter()
            .partition(|problem| matches!(problem.fault, Fault::Misindexed | Fault::Stray));
        Ok(Repair { mended, left })
    }
}

impl Engine {
    async fn examine(&self, mend: bool) -> Result<Vec<Problem>> {
        let (mut problems, mut registries) = (BTreeSet::new(), Vec::new());
        for shard in 0..self.keys.shards() {
            registries.push(self.keys.registry(shard).await?);
            let strays = self.keys.strays(shard, mend).await?;
            problems.extend(strays.into_iter().map(|id| Problem {
                id,
                fault: Fault::Stray,
            }));
        }
        for pattern in self.keys.record_patterns() {
            let mut scan = self.keys.db.redis().scan(pattern);
            while let Some(keys) = scan.next_page().await? {
                let mut by_shard = BTreeMap::<usize, Vec<&str>>::new();
                for id in keys.iter().filter_map(|key| self.keys.id_in(key)) {
                    by_shard.entry(self.keys.shard_of(id)).or_default().push(id);
                }
                for (shard, ids) in by_shard {
                    let found = self.inspect(shard, &registries[shard], &ids).await?;
                    let misindexed = found
                        .iter()
                        .filter(|problem| mend && problem.fault == Fault::Misindexed);
                    self.reindex(
                        misindexed.map(|problem| problem.id.clone()).collect(),
                        Unreadable::Skip,
                    )
                    .await?;
                    problems.extend(found);
                }
            }
        }
        for index in &self.schema.indexes[1..] {
            let ids = self.duplicates(0, index).await?.into_iter().flatten();
            problems.extend(ids.map(|id| Problem {
                id,
                fault: Fault::Duplicate(index.about.name.clone()),
            }));
        }
        Ok(problems.into_iter().collect())
    }

    async fn inspect(
        &self,
        shard: usize,
        registry: &Registry,
        mut ids: &[&str],
    ) -> Result<Vec<Problem>> {
        let (keys, mut problems, mut names) = (&self.keys, Vec::new(), Pack::default());
        self.schema.names.iter().fold(&mut names, Pack::text);
        while !ids.is_empty() {
            let some = &ids[..ids.len().min(limits::PAGE / 4)];
            let call = keys.script(&INSPECT, shard).arg(&names.0).arg(some);
            let found: Vec<(Vec<u8>, Vec<u8>, bool)> = keys.run(call).await?;
            ids = &ids[found.len().clamp(1, some.len())..];
            for (&id, (fields, memo, agrees)) in some.iter().zip(found) {
                let Some(row) = Row::from_packed(fields)? else {
                    continue;
                };
                let fault = match (self.schema.redraft)(id, &row) {
                    Err(error) => Fault::Unreadable(error.to_string()),
                    Ok(draft) if agrees && self.is_current(&Memo(memo), &draft.memo, registry) => {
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

    /// Indexes that are another program's, or being built, or marked for mending, may differ.
    fn is_current(&self, stored: &Memo, expected: &Memo, registry: &Registry) -> bool {
        let is_marked = |label: &[u8]| {
            stored.entries().any(|entry| {
                entry
                    .strip_prefix(label)
                    .is_some_and(|mark| mark.starts_with(b"?"))
            })
        };
        let counts = |entry: &&[u8]| {
            let label = &entry[..entry.len().min(PRIMARY.len())];
            match self.schema.index(label) {
                Some(_) => label == PRIMARY || (registry.is_ready(label) && !is_marked(label)),
                None => registry.state(label).is_none(),
            }
        };
        let [stored, expected] =
            [stored, expected].map(|memo| memo.entries().collect::<BTreeSet<_>>());
        !stored.symmetric_difference(&expected).any(counts)
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let id = &self.id;
        match &self.fault {
            Fault::Misindexed => write!(f, "{id:?} disagrees with its index entries"),
            Fault::Stray => write!(f, "{id:?} has index entries that no record accounts for"),
            Fault::Unreadable(reason) => f.write_str(reason),
            Fault::Duplicate(field) => write!(f, "{id:?} shares its `{field}` with another record"),
        }
    }
}
