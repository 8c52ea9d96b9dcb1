//! The stored list of a table's indexes, and writing records' entries again.

use std::collections::BTreeMap;

use super::engine::Engine;
use super::keys::{Keys, SCHEMA, id_of, shard_script};
use super::limits;
use super::op::Op;
use super::query::ranges::dirty;
use super::schema::{Description, Label};
use super::write::found;
use crate::conn::{Lifetime, Request, Script};
use crate::{Error, Result};

static KEEP: Script = shard_script!(Writes, "lua/lib/registry.lua", "lua/schema.lua");

/// How often a record that keeps changing is read again. Whoever changes it indexes it or marks it.
const ATTEMPTS: usize = 8;

/// The fields of a shard's schema key.
#[derive(Debug)]
pub(super) struct Registry(BTreeMap<String, Vec<u8>>);

impl Registry {
    pub(super) fn get(&self, field: &str) -> Option<&[u8]> {
        self.0.get(field).map(Vec::as_slice)
    }

    pub(super) fn state(&self, label: &[u8]) -> Option<&[u8]> {
        self.get(&format!("state:{}", String::from_utf8_lossy(label)))
    }

    pub(super) fn is_ready(&self, label: &[u8]) -> bool {
        self.state(label) == Some(b"ready")
    }

    /// The label and the description of each index but the primary.
    pub(super) fn indexes(&self) -> impl Iterator<Item = (&[u8], Description)> {
        self.0.iter().filter_map(|(field, about)| {
            Some((
                field.strip_prefix("index:")?.as_bytes(),
                serde_json::from_slice(about).ok()?,
            ))
        })
    }
}

impl Keys {
    pub(super) async fn registry(&self, shard: usize) -> Result<Registry> {
        let read = redis::cmd("HGETALL").arg(self.key(shard, SCHEMA)).take();
        let registry = Registry(self.db.redis().send(Request::read(read)).await?);
        match registry.get("layout") {
            Some(stored) if stored != self.layout.as_bytes() => {
                Err(self.mismatch(&String::from_utf8_lossy(stored)))
            }
            _ => Ok(registry),
        }
    }
}

/// What indexing does with a record that does not decode.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Unreadable {
    Fail,
    /// It keeps its entries and its marks.
    Skip,
}

impl Engine {
    /// Registers this program's indexes, and makes the registry outlive the shard's records.
    pub(super) async fn register(&self, shard: usize) -> Result<Registry> {
        let call = self.keys.script(&KEEP, shard).arg(&self.schema.signature);
        let call = call
            .arg(&self.schema.descriptions)
            .durable(Lifetime::Unlimited);
        let registry = Registry(self.keys.run(call).await?);
        self.keys.list().await?;
        Ok(registry)
    }

    /// Writes the index entries of these records from what their hashes hold.
    pub(super) async fn reindex(&self, mut ids: Vec<String>, unreadable: Unreadable) -> Result<()> {
        for _ in 0..ATTEMPTS {
            let mut ops = Vec::with_capacity(ids.len());
            for (id, row) in ids.iter().zip(self.get_many(&ids).await?) {
                ops.push(match row {
                    Some(row) => match (self.schema.redraft)(id, &row) {
                        Ok(draft) => Op::index(self.schema, &draft, &row),
                        Err(_) if unreadable == Unreadable::Skip => continue,
                        Err(error) => return Err(error),
                    },
                    None => Op::reclaim(self.schema, id),
                });
            }
            ids.clear();
            for outcome in self.write_each(ops).await {
                match found(outcome) {
                    Err(Error::Conflict { id, .. }) => ids.push(id),
                    outcome => _ = outcome?,
                }
            }
            if ids.is_empty() {
                break;
            }
        }
        Ok(())
    }

    /// Reindexes the records that are marked in any of these indexes.
    pub(super) async fn mend(
        &self,
        shard: usize,
        labels: &[Label],
        unreadable: Unreadable,
    ) -> Result<()> {
        for label in labels {
            let mut marks = self.keys.members(shard, &dirty(label));
            while let Some(page) = marks.next_page(limits::PAGE).await? {
                let mut ids: Vec<String> = page.iter().map(|member| id_of(member)).collect();
                ids.sort();
                ids.dedup();
                self.reindex(ids, unreadable).await?;
            }
        }
        Ok(())
    }
}
