//! Building and dropping indexes while a table is in use.

use serde::Serialize;

use super::build::{Build, Step};
use super::dangling::{dangling, register};
use super::duplicates::duplicates;
use crate::model::schema::index::Index;
use crate::model::schema::member::Label;
use crate::model::store::count::count;
use crate::model::store::engine::Engine;
use crate::model::store::register::Register;
use crate::model::store::registry::Registry;
use crate::model::write::reindex::{Unreadable, reindex, reindex_marked};
use crate::{Error, Result};

/// How often a build is taken up again because the server has lost some of it.
const ROUNDS: usize = 8;

/// How far [`Table::migrate_with`](crate::Table::migrate_with) has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct MigrationProgress {
    /// The records that this call has indexed.
    pub done: usize,
    /// The records that the table had when the call began. One that resumes a build has fewer to do.
    pub total: usize,
}

/// Builds every index of the model that is not ready, and gives their names.
pub(crate) async fn migrate(
    engine: &Engine,
    report: &mut (dyn FnMut(MigrationProgress) + Send),
) -> Result<Vec<String>> {
    engine.check_relations()?;
    let mut unbuilt = Vec::new();
    for shard in engine.shards.each() {
        unbuilt.push(not_ready(engine, shard, engine.schema.indexes[1..].iter().collect()).await?);
    }
    let mut names = Vec::from_iter(
        unbuilt
            .iter()
            .flatten()
            .map(|index| index.about.name.clone()),
    );
    names.sort();
    names.dedup();
    if !names.is_empty() {
        let mut progress = MigrationProgress {
            done: 0,
            total: count(&engine.shards).await?.living,
        };
        let mut advance = |records| {
            progress.done += records;
            report(progress);
        };
        for (shard, indexes) in unbuilt.into_iter().enumerate() {
            build(engine, shard, indexes, &mut advance).await?;
        }
    }
    Ok(names)
}

/// Registers the model's indexes in a shard, and gives those of the `indexes` that are not ready there.
async fn not_ready<'a>(
    engine: &Engine,
    shard: usize,
    mut indexes: Vec<&'a Index>,
) -> Result<Vec<&'a Index>> {
    let registry = Register::indexes_of(engine.schema)
        .send(&engine.shards, shard)
        .await?;
    indexes.retain(|index| !registry.is_ready(&index.label));
    Ok(indexes)
}

async fn build(
    engine: &Engine,
    shard: usize,
    mut indexes: Vec<&Index>,
    advance: &mut (dyn FnMut(usize) + Send),
) -> Result<()> {
    let (shards, schema) = (&engine.shards, engine.schema);
    let (mut failure, mut stuck) = (None, None);
    for _ in 0..ROUNDS {
        if indexes.is_empty() || stuck.is_some() {
            break;
        }
        let labels: Vec<Label> = indexes.iter().map(|index| index.label).collect();
        stuck = index_every_record(engine, shard, &labels, advance).await?;
        // By now a program that lacks a constraint cannot break it, so what the search finds stays true.
        for index in std::mem::take(&mut indexes) {
            let groups = duplicates(shards, shard, index).await?;
            register(engine, index).await?;
            let broken = match dangling(engine, index, 1).await?.first() {
                Some((id, target)) => Some(schema.dangling(&index.label, id, target)),
                None if groups.is_empty() => None,
                None => Some(Error::Duplicates {
                    model: schema.name(),
                    field: index.about.name.clone(),
                    groups,
                }),
            };
            let step = if broken.is_none() {
                Step::Finish
            } else {
                Step::Reopen
            };
            Build {
                step,
                labels: &[index.label],
            }
            .send(shards, shard)
            .await?;
            match broken {
                None => indexes.push(index),
                Some(error) => _ = failure.get_or_insert(error),
            }
        }
        indexes = not_ready(engine, shard, indexes).await?;
    }
    let unbuilt = indexes.first().map(|index| match &stuck {
        Some(id) => schema.conflict(id),
        None => schema.not_ready(&index.label),
    });
    failure.or(unbuilt).map_or(Ok(()), Err)
}

/// Marks and reindexes a page of records at a time. It gives the id of a record that kept changing, if any did.
async fn index_every_record(
    engine: &Engine,
    shard: usize,
    labels: &[Label],
    advance: &mut (dyn FnMut(usize) + Send),
) -> Result<Option<String>> {
    // The marks that writers add are dealt with before and after. Between pages, writers could add more
    // during each round than it removed.
    reindex_marked(engine, shard, labels, Unreadable::Fail).await?;
    loop {
        let marked = Build {
            step: Step::Mark,
            labels,
        }
        .send(&engine.shards, shard)
        .await?;
        let records = marked.len();
        if records == 0 {
            return reindex_marked(engine, shard, labels, Unreadable::Fail).await;
        }
        reindex(engine, marked, labels, Unreadable::Fail).await?;
        advance(records);
    }
}

/// Drops the stored indexes with this name that the model does not declare, and says whether there were any.
pub(crate) async fn drop_index(engine: &Engine, name: &str) -> Result<bool> {
    let (shards, schema, mut dropped) = (&engine.shards, engine.schema, false);
    let ours = schema.indexes[1..]
        .iter()
        .filter(|index| index.about.name == name);
    let ours: Vec<Label> = ours.map(|index| index.label).collect();
    for shard in shards.each() {
        let registry = Registry::read(shards, shard).await?;
        let named = registry.indexes().filter(|(_, about)| about.name == name);
        let labels: Vec<Label> = named
            .map(|(label, _)| label)
            .filter(|label| !ours.contains(label))
            .collect();
        if labels.is_empty() {
            continue;
        }
        // Other programs' writes were checked against the constraint that is about to go. From now on only
        // ours is checked, so it must have their entries.
        if let Some(stuck) = reindex_marked(engine, shard, &ours, Unreadable::Skip).await? {
            return Err(schema.conflict(&stuck));
        }
        let mut step = Step::Drop;
        while !(Build {
            step,
            labels: &labels,
        })
        .send(shards, shard)
        .await?
        .is_empty()
        {
            step = Step::KeepDropping;
        }
        dropped = true;
    }
    Ok(dropped)
}
