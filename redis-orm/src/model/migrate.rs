//! Building and dropping indexes while a table is in use.

use serde::Serialize;

use super::engine::Engine;
use super::keys::id_of;
use super::query::ranges::whole;
use super::schema::{Index, Label, PRIMARY};
use super::{Model, Table, limits};
use crate::value::END;
use crate::{Error, Result};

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
    /// its records, and gives their names. With none to build it reads no record.
    ///
    /// The table stays in use meanwhile, also by programs that lack those indexes. An interrupted
    /// build goes on where it stopped. If records share a value that is to be unique, the other
    /// indexes are built and the result is [`Error::Duplicates`].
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
    /// Call it once no running program declares them.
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
            let registry = self.register(shard, shard == 0 && shards.len() > 1).await?;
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
            for (shard, indexes) in unbuilt.iter().enumerate() {
                self.build(shard, indexes, &mut advance).await?;
            }
        }
        Ok(names)
    }

    async fn build(
        &self,
        shard: usize,
        indexes: &[&Index],
        advance: &mut (dyn FnMut(usize) + Send),
    ) -> Result<()> {
        // Programs of both versions are about, and an empty table must not forget what the older ones lack.
        let registry = self.register(shard, true).await?;
        if indexes.is_empty() {
            return Ok(());
        }
        let labels: Vec<Label> = indexes.iter().map(|index| index.label).collect();
        let job = labels.concat();
        let mut after = registry
            .get("cursor")
            .and_then(|cursor| cursor.strip_prefix(&job[..]))
            .unwrap_or_default();
        if !after.starts_with(&PRIMARY) {
            after = b"";
        }
        let mut after = after.to_vec();
        while let records @ 1.. = self
            .reindex_page(shard, &whole(&PRIMARY), &mut after)
            .await?
        {
            self.keys
                .apply(
                    self.keys
                        .change(shard, "cursor")
                        .arg([&job[..], &after].concat()),
                )
                .await?;
            advance(records);
        }

        // From here a program that lacks a constraint cannot break it, so what the search finds stays true.
        self.set_state(shard, "closing", &labels).await?;
        self.mend(shard, &labels).await?;
        let mut failure = None;
        for index in indexes {
            let groups = self.duplicates(shard, index).await?;
            self.set_state(
                shard,
                if groups.is_empty() {
                    "ready"
                } else {
                    "building"
                },
                &[index.label],
            )
            .await?;
            if !groups.is_empty() {
                let (model, field) = (self.schema.name(), index.about.name.clone());
                failure.get_or_insert(Error::Duplicates {
                    model,
                    field,
                    groups,
                });
            }
        }
        failure.map_or(Ok(()), Err)
    }

    async fn set_state(&self, shard: usize, state: &str, labels: &[Label]) -> Result<()> {
        let labels: Vec<&[u8]> = labels.iter().map(|label| &label[..]).collect();
        self.keys
            .apply(self.keys.change(shard, "state").arg(state).arg(labels))
            .await
            .map(drop)
    }

    /// The ids of the records that share each value, if the index is unique.
    pub(super) async fn duplicates(&self, shard: usize, index: &Index) -> Result<Vec<Vec<String>>> {
        let mut groups = Vec::new();
        if !index.about.unique {
            return Ok(groups);
        }
        self.keys.sweep_shard(shard).await?;
        let present = ([&index.label[..], b"="].concat(), whole(&index.label).1);
        let (mut after, mut value, mut ids) = (None::<Vec<u8>>, Vec::new(), Vec::new());
        while groups.len() < MOST_DUPLICATES {
            let mut members = self
                .keys
                .members(shard, &present, after.as_deref(), limits::PAGE * 4)
                .await?;
            for member in &members {
                let parts = member
                    .split_inclusive(|&byte| byte == END)
                    .take(index.fields.len());
                let entry = &member[..parts.map(<[u8]>::len).sum()];
                if entry != value {
                    groups.extend(Some(std::mem::take(&mut ids)).filter(|ids| ids.len() > 1));
                    value = entry.to_vec();
                }
                ids.extend((ids.len() < MOST_DUPLICATES).then(|| id_of(member)));
            }
            after = members.pop();
            if after.is_none() {
                break;
            }
        }
        groups.extend(Some(ids).filter(|ids| ids.len() > 1));
        groups.truncate(MOST_DUPLICATES);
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
                self.keys
                    .apply(self.keys.change(shard, "drop").arg(labels))
                    .await?;
                let mut after = Vec::new();
                while self
                    .reindex_page(shard, &whole(&PRIMARY), &mut after)
                    .await?
                    > 0
                {}
                dropped = true;
            }
        }
        Ok(dropped)
    }
}
