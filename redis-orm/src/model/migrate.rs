//! Building and dropping indexes while a table is in use.

use serde::Serialize;

use super::engine::Engine;
use super::keys::{id_of, ids_of, shard_script};
use super::query::ranges::{past, whole};
use super::registry::Unreadable;
use super::schema::{Index, Label};
use super::{Model, Table, limits};
use crate::conn::{Lifetime, Script};
use crate::value::END;
use crate::{Error, Result};

static BUILD: Script = shard_script!(Writes, "lua/lib/registry.lua", "lua/build.lua");

/// How often a build is taken up again because the server has lost some of it.
const ROUNDS: usize = 8;
/// The most groups of duplicates that are reported, and the most ids of one group.
const MOST_DUPLICATES: usize = 1000;

/// How far [`Table::migrate_with`] has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct MigrationProgress {
    /// The records that this call has indexed.
    pub done: usize,
    /// The records that the table had when the call began. One that resumes a build has fewer to do.
    pub total: usize,
}

impl<M: Model> Table<M> {
    /// Builds the indexes and unique constraints that were added to the model after the table got
    /// its records, and gives their names. With none to build it reads no record. From
    /// then on the table keeps its indexes and constraints even while it is empty.
    ///
    /// The table stays in use meanwhile, also by programs that lack those indexes. An interrupted
    /// build goes on where it stopped. If records share a value that is to be unique, the other
    /// indexes are built and the result is [`Error::Duplicates`]. If a program that lacks an index
    /// keeps changing its field in one record, it is [`Error::Conflict`]; call it again.
    pub async fn migrate(&self) -> Result<Vec<String>> {
        self.migrate_with(|_| {}).await
    }

    /// [`migrate`](Self::migrate), calling `report` after each batch of records.
    pub async fn migrate_with(
        &self,
        mut report: impl FnMut(MigrationProgress) + Send,
    ) -> Result<Vec<String>> {
        self.engine
            .traced("migrate", self.engine.migrate(&mut report))
            .await
    }

    /// Removes the stored indexes and constraints on `field` that this model does not declare, and says
    /// whether there were any. A composite constraint is named as in `"tenant, slug"`.
    ///
    /// Call it once no running program declares them, and again if it is interrupted. It gives way to
    /// a program that writes with one of them, which is then left for `migrate` to build.
    pub async fn drop_index(&self, field: &str) -> Result<bool> {
        self.engine
            .traced("drop_index", self.engine.drop_index(field))
            .await
    }
}

impl Engine {
    pub(super) async fn migrate(
        &self,
        report: &mut (dyn FnMut(MigrationProgress) + Send),
    ) -> Result<Vec<String>> {
        let (shards, mut unbuilt) = (0..self.keys.shards(), Vec::new());
        for shard in shards.clone() {
            let registry = self.register(shard).await?;
            let indexes = self.schema.indexes[1..].iter();
            unbuilt.push(
                indexes
                    .filter(|index| !registry.is_ready(&index.label))
                    .collect::<Vec<_>>(),
            );
        }
        let mut names: Vec<String> = unbuilt
            .iter()
            .flatten()
            .map(|index| index.about.name.clone())
            .collect();
        names.sort();
        names.dedup();
        if !names.is_empty() {
            let mut progress = MigrationProgress {
                done: 0,
                total: self.keys.census().await?.0,
            };
            let mut advance = |records| {
                progress.done += records;
                report(progress);
            };
            for (shard, indexes) in unbuilt.into_iter().enumerate() {
                self.build(shard, indexes, &mut advance).await?;
            }
        }
        Ok(names)
    }

    async fn build(
        &self,
        shard: usize,
        mut indexes: Vec<&Index>,
        advance: &mut (dyn FnMut(usize) + Send),
    ) -> Result<()> {
        let (mut failure, mut conflict) = (None, None);
        for _ in 0..ROUNDS {
            if indexes.is_empty() {
                break;
            }
            let labels: Vec<Label> = indexes.iter().map(|index| index.label).collect();
            let mend = || self.mend(shard, &labels, Unreadable::Fail);
            // Writers' marks are mended before and after, since between pages they would breed more.
            _ = mend().await?;
            while let marked @ [_, ..] = &self.step(shard, "mark", &labels).await?[..] {
                self.reindex(marked.to_vec(), &labels, Unreadable::Fail)
                    .await?;
                advance(marked.len());
            }
            conflict = mend().await?.err();
            // By now a program that lacks a constraint cannot break it, so what the search finds stays true.
            for index in std::mem::take(&mut indexes) {
                let groups = self.duplicates(shard, index).await?;
                if groups.is_empty() {
                    self.step(shard, "ready", &[index.label]).await?;
                    indexes.push(index);
                } else {
                    self.step(shard, "reopen", &[index.label]).await?;
                    let (model, field) = (self.schema.name(), index.about.name.clone());
                    failure.get_or_insert(Error::Duplicates {
                        model,
                        field,
                        groups,
                    });
                }
            }
            let registry = self.register(shard).await?;
            indexes.retain(|index| !registry.is_ready(&index.label));
            if conflict.is_some() {
                break;
            }
        }
        let unbuilt = indexes
            .first()
            .map(|index| conflict.unwrap_or_else(|| self.schema.not_ready(&index.label)));
        failure.or(unbuilt).map_or(Ok(()), Err)
    }

    /// Runs a step of `lua/build.lua`, and gives the ids of the members that it names.
    async fn step(
        &self,
        shard: usize,
        step: &str,
        labels: &[impl AsRef<[u8]>],
    ) -> Result<Vec<String>> {
        let labels: Vec<&[u8]> = labels.iter().map(AsRef::as_ref).collect();
        let call = self.keys.script(&BUILD, shard).arg(step).arg(labels);
        let members: Vec<Vec<u8>> = self.keys.run(call.durable(Lifetime::Unlimited)).await?;
        Ok(ids_of(&members))
    }

    /// The ids of the records that share each value, if the index is unique.
    pub(super) async fn duplicates(&self, shard: usize, index: &Index) -> Result<Vec<Vec<String>>> {
        let mut groups = Vec::new();
        if !index.about.unique {
            return Ok(groups);
        }
        self.keys.sweep_shard(shard).await?;
        let present = ([&index.label[..], b"="].concat(), whole(&index.label).1);
        let mut walk = self.keys.members(shard, present);
        let (mut value, mut run) = (Vec::new(), 0);
        'walk: while let Some(members) = walk.next_page(limits::PAGE * 4).await? {
            for member in &members {
                let parts = member
                    .split_inclusive(|&byte| byte == END)
                    .take(index.fields.len());
                let entry = &member[..parts.map(<[u8]>::len).sum()];
                if entry != value {
                    (value, run) = (entry.to_vec(), 0);
                }
                run += 1;
                if run == 2 {
                    // The value may have changed hands between two pages, so its holders are read in one.
                    let range = (value.clone(), past(entry));
                    let holders = self
                        .keys
                        .first_members(shard, &range, MOST_DUPLICATES)
                        .await?;
                    if holders.len() > 1 {
                        groups.push(holders.iter().map(|member| id_of(member)).collect());
                    }
                    if groups.len() == MOST_DUPLICATES {
                        break 'walk;
                    }
                }
            }
        }
        groups.reverse();
        Ok(groups)
    }

    async fn drop_index(&self, field: &str) -> Result<bool> {
        let mut dropped = false;
        for shard in 0..self.keys.shards() {
            let registry = self.keys.registry(shard).await?;
            let foreign = |label| self.schema.index(label).is_none();
            let unwanted = registry
                .indexes()
                .filter(|(label, about)| about.name == field && foreign(label));
            let labels: Vec<&[u8]> = unwanted.map(|(label, _)| label).collect();
            if !labels.is_empty() {
                // A constraint that the unwanted one stood in for is about to be checked again.
                let ours = self.schema.indexes[1..]
                    .iter()
                    .filter(|index| index.about.name == field);
                let ours: Vec<Label> = ours.map(|index| index.label).collect();
                self.mend(shard, &ours, Unreadable::Skip).await??;
                let mut step = "drop";
                while !self.step(shard, step, &labels).await?.is_empty() {
                    step = "drain";
                }
                dropped = true;
            }
        }
        Ok(dropped)
    }
}
