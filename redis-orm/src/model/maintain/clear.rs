//! Removing a scope's tables while writers go on.
//!
//! Each record goes in one step with its index entries, and a shard's own keys go only when it is empty.
//! So a write that races with this is either whole or gone. Transactions wait while the tables are emptied
//! for the last time, since one could otherwise lose its records in some tables and keep those in others. So do
//! the writes of referrers, and a record goes only after those that refer to it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use futures_util::future::try_join_all;

use super::erase::{Erase, Erased};
use super::hold::holding_transactions;
use crate::base::key::Namespace;
use crate::common::near::Tracking;
use crate::model::schema::limits;
use crate::model::schema::member::{PRIMARY, id_of, whole};
use crate::model::store::directory;
use crate::model::store::keys::{self, Location};
use crate::model::store::members::Members;
use crate::model::store::register::Register;
use crate::model::store::shards::Shards;
use crate::{Db, Result};

/// How often the tables are walked for records whose referrers have gone. What is left then is a cycle or a very
/// long chain, and goes in any order.
const PASSES: usize = 16;

/// The shards that keys were found in, by their tables' names.
type Found = BTreeMap<String, BTreeSet<usize>>;

/// Takes the keys that a scan finds, and removes the tables that they belong to.
#[derive(Default)]
pub(crate) struct Clearing {
    scopes: HashMap<Namespace, (Db, Found)>,
    removed: usize,
}

impl Clearing {
    /// Whether a key belongs to the tables of exactly this scope.
    pub(crate) fn owns(scope: &Db, key: &str) -> bool {
        let namespace = scope.namespace();
        Location::of(namespace, key).is_some()
            || key == keys::directory(namespace)
            || key == keys::clearing(namespace)
    }

    /// Deletes the records among these keys, which the scope's tables own, and remembers their shards.
    pub(crate) async fn take(&mut self, scope: &Db, keys: &[String]) -> Result<()> {
        let namespace = scope.namespace();
        let (_, found) = self
            .scopes
            .entry(namespace.clone())
            .or_insert_with(|| (scope.clone(), Found::new()));
        let mut records = BTreeMap::<_, Vec<&str>>::new();
        for Location { table, shard, id } in
            keys.iter().filter_map(|key| Location::of(namespace, key))
        {
            found.entry(table.clone()).or_default().insert(shard);
            if let Some(id) = id {
                records.entry((table, shard)).or_default().push(id);
            }
        }
        let mut calls = Vec::new();
        for ((table, shard), ids) in &records {
            calls.extend(
                ids.chunks(limits::PAGE)
                    .map(|ids| erase(scope, table, *shard, ids)),
            );
        }
        let erased = try_join_all(calls).await?;
        self.removed += erased.iter().map(|erased| erased.keys).sum::<usize>();
        Ok(())
    }

    /// Removes what is left of the tables, and gives the number of all the keys removed. For each scope it first calls
    /// `clear_others`, which removes what else transactions may have stored there, and gives its number of keys.
    pub(crate) async fn finish<F: Future<Output = Result<usize>>>(
        mut self,
        clear_others: impl Fn(Db) -> F,
    ) -> Result<usize> {
        for (scope, found) in self.scopes.into_values() {
            let others = clear_others(scope.clone());
            let last_step = async { Ok(others.await? + drop_tables(&scope, found).await?) };
            self.removed += holding_transactions(&scope, last_step).await?;
            scope.state::<Tracking>().forget_all();
        }
        Ok(self.removed)
    }
}

async fn erase(scope: &Db, table: &str, shard: usize, ids: &[&str]) -> Result<Erased> {
    let shards = Shards::new(scope, table, "", shard + 1);
    Erase {
        ids,
        drops_registry: false,
        spares_targets: true,
    }
    .send(&shards, shard)
    .await
}

async fn drop_tables(scope: &Db, mut found: Found) -> Result<usize> {
    for name in directory::names(scope).await? {
        found.entry(name).or_default();
    }
    let (mut removed, mut spares_targets, mut passes) = (0, true, 0);
    while !found.is_empty() {
        let before = removed;
        for (name, shards) in std::mem::take(&mut found) {
            let erased = drop_table(scope, &name, &shards, spares_targets).await?;
            removed += erased.keys;
            if erased.spared > 0 {
                found.insert(name, shards);
            }
        }
        passes += 1;
        spares_targets = removed > before && passes < PASSES;
    }
    Ok(removed)
}

/// The first shard goes last, since its registry holds the layout and the table's name for all.
async fn drop_table(
    scope: &Db,
    name: &str,
    found: &BTreeSet<usize>,
    spares_targets: bool,
) -> Result<Erased> {
    let shards = Shards::new(scope, name, "", found.last().map_or(1, |last| last + 1));
    // With no ids it removes only keys of the wrong type, which would fail the reads below.
    for &shard in found {
        erase(scope, name, shard, &[]).await?;
    }
    let stored = Shards::find(scope, name).await?;
    let others = found.iter().filter(|&&shard| shard > 0);
    let others = try_join_all(Vec::from_iter(
        others.map(|&shard| drop_shard(&shards, shard, spares_targets)),
    ))
    .await?;
    let mut erased = drop_shard(&shards, 0, spares_targets).await?;
    others.into_iter().for_each(|more| erased += more);
    if let Some(stored) = stored.filter(Shards::is_sharded) {
        restore_if_in_use(&stored).await?;
    }
    Ok(erased)
}

/// Removes the entries that are left, such as those of expired records, and then the shard's own keys.
async fn drop_shard(shards: &Shards, shard: usize, spares_targets: bool) -> Result<Erased> {
    // Records mostly refer to earlier ones, so going backwards takes referrers first.
    let mut pages = Members::of(shards, shard).backwards(whole(&PRIMARY));
    let mut erased = Erased::default();
    while let Some(page) = pages.next(limits::PAGE).await? {
        let ids = Vec::from_iter(page.iter().map(|member| id_of(member)));
        erased += Erase {
            ids: &Vec::from_iter(ids.iter().map(String::as_str)),
            drops_registry: true,
            spares_targets,
        }
        .send(shards, shard)
        .await?;
    }
    Ok(erased)
}

/// Gives the first shard its layout again, if a writer has meanwhile put a record in another.
async fn restore_if_in_use(table: &Shards) -> Result<()> {
    let layouts = try_join_all(table.each().map(|shard| table.stored_layout(shard))).await?;
    if layouts.iter().any(Option::is_some) {
        let signature = format!("{} ", table.layout);
        Register {
            signature: signature.as_bytes(),
            descriptions: "",
        }
        .send(table, 0)
        .await?;
    }
    Ok(())
}
