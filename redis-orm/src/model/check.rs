//! Finding and mending disagreements between records and indexes.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use futures_util::future::try_join_all;
use serde::Serialize;

use super::encode::Memo;
use super::engine::Engine;
use super::keys::shard_script;
use super::limits;
use super::pace::Pace;
use super::registry::{Registry, Unreadable};
use super::row::Row;
use super::schema::PRIMARY;
use super::{Model, Table};
use crate::Result;
use crate::base::pack::Pack;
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
    /// Those that take a decision: change or delete their records. Also those of a record whose indexed
    /// fields changed too often for it to be mended: call `repair` again.
    pub left: Vec<Problem>,
}

impl<M: Model> Table<M> {
    /// Compares every record with the indexes, changes nothing, and gives what disagrees.
    ///
    /// It is safe on a table in use. It scans the server's keys, to find hashes that no index knows of.
    pub async fn check(&self) -> Result<Vec<Problem>> {
        let examine = self.engine.examine(false);
        Ok(self.engine.traced("check", examine).await?.left)
    }

    /// Makes the indexes agree with the records, whose hashes it takes as the truth.
    pub async fn repair(&self) -> Result<Repair> {
        self.engine
            .traced("repair", self.engine.examine(true))
            .await
    }
}

impl Engine {
    async fn examine(&self, mend: bool) -> Result<Repair> {
        let (mut problems, mut registries) = (BTreeSet::new(), Vec::new());
        let (mut pace, mut changing) = (Pace::new(&self.keys), BTreeSet::new());
        for shard in 0..self.keys.shards() {
            registries.push(self.keys.registry(shard).await?);
            let strays = self.keys.strays(shard, mend, &mut pace).await?;
            problems.extend(strays.into_iter().map(|id| Problem {
                id,
                fault: Fault::Stray,
            }));
        }
        for pattern in self.keys.record_patterns() {
            let mut scan = self.keys.db.redis().scan(pattern);
            let size = scan.page;
            loop {
                scan.page = pace.page(size);
                let Some(keys) = pace.during(scan.step()).await? else {
                    break;
                };
                let found = self.inspect_all(&registries, &keys).await?;
                let misindexed = found
                    .iter()
                    .filter(|problem| mend && problem.fault == Fault::Misindexed);
                let ids = misindexed.map(|problem| problem.id.clone()).collect();
                let labels = self.schema.labels();
                changing.extend(self.reindex(ids, &labels, Unreadable::Skip).await?);
                problems.extend(found);
            }
        }
        for index in &self.schema.indexes[1..] {
            let ids = self.duplicates(0, index).await?.into_iter().flatten();
            problems.extend(ids.map(|id| Problem {
                id,
                fault: Fault::Duplicate(index.about.name.clone()),
            }));
        }
        let (mended, left) = problems
            .into_iter()
            .partition(|problem| match problem.fault {
                Fault::Stray => mend,
                Fault::Misindexed => mend && !changing.contains(&problem.id),
                Fault::Unreadable(_) | Fault::Duplicate(_) => false,
            });
        Ok(Repair { mended, left })
    }

    /// The problems of the records at these keys. Its scripts share their round trips.
    async fn inspect_all(&self, registries: &[Registry], keys: &[String]) -> Result<Vec<Problem>> {
        let mut by_shard = BTreeMap::<usize, Vec<&str>>::new();
        for id in keys.iter().filter_map(|key| self.keys.id_in(key)) {
            by_shard.entry(self.keys.shard_of(id)).or_default().push(id);
        }
        let mut batches = Vec::new();
        for (&shard, ids) in &by_shard {
            for ids in ids.chunks(limits::PAGE / 4) {
                batches.push(self.inspect(shard, &registries[shard], ids));
            }
        }
        Ok(try_join_all(batches).await?.concat())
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
            let call = keys.script(&INSPECT, shard).arg(&names.0).arg(ids);
            let found: Vec<(Vec<u8>, Vec<u8>, bool)> = keys.run(call).await?;
            let some;
            (some, ids) = ids.split_at(found.len().clamp(1, ids.len()));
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
