//! The stored list of a table's indexes, and writing records' entries again.

use std::collections::BTreeMap;

use super::engine::Engine;
use super::keys::{Keys, SCHEMA, id_of};
use super::limits;
use super::op::Op;
use super::query::ranges::{Range, dirty};
use super::schema::{Description, Label};
use super::write::found;
use crate::conn::{Lifetime, Request, Script, ScriptCall, script};
use crate::{Error, Result};

static CHANGE: Script = script!(
    Writes,
    "lua/lib/table.lua",
    "lua/lib/registry.lua",
    "lua/schema.lua"
)
.deriving_keys();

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

    /// Starts a call to `lua/schema.lua`.
    pub(super) fn change(&self, shard: usize, action: &str) -> ScriptCall<'_> {
        self.script(&CHANGE, shard)
            .arg(&self.layout)
            .arg(action)
            .durable(Lifetime::Unlimited)
    }

    pub(super) async fn apply(&self, change: ScriptCall<'_>) -> Result<Registry> {
        self.run(change).await.map(Registry)
    }
}

impl Engine {
    /// Registers this program's indexes. A registry that is kept outlives the shard's records.
    pub(super) async fn register(&self, shard: usize, keep: bool) -> Result<Registry> {
        let change = self.keys.change(shard, if keep { "keep" } else { "open" });
        self.keys
            .apply(
                change
                    .arg(&self.schema.signature)
                    .arg(&self.schema.descriptions),
            )
            .await
    }

    /// Writes the index entries of these records from what their hashes hold.
    pub(super) async fn reindex(&self, mut ids: Vec<String>) -> Result<()> {
        for _ in 0..ATTEMPTS {
            let mut ops = Vec::with_capacity(ids.len());
            for (id, row) in ids.iter().zip(self.get_many(&ids).await?) {
                ops.push(match row {
                    Some(row) => Op::index(
                        self.schema,
                        id,
                        &(self.schema.redraft)(id, &row)?.memo.0,
                        row.version(),
                    ),
                    // No record has this version, and the script purges what a dead one left.
                    None => Op::index(self.schema, id, b"", b"none"),
                });
            }
            ids.clear();
            for (outcome, op) in self.write_each(&ops).await.into_iter().zip(ops) {
                match found(outcome) {
                    Err(Error::Conflict { .. }) => ids.push(op.id),
                    outcome => _ = outcome?,
                }
            }
            if ids.is_empty() {
                break;
            }
        }
        Ok(())
    }

    /// Reindexes the next page of a range, moves `after` past it, and gives its size.
    pub(super) async fn reindex_page(
        &self,
        shard: usize,
        range: &Range,
        after: &mut Vec<u8>,
    ) -> Result<usize> {
        let mut members = self
            .keys
            .members(shard, range, Some(after), limits::PAGE)
            .await?;
        let count = members.len();
        self.reindex(members.iter().map(|member| id_of(member)).collect())
            .await?;
        if let Some(last) = members.pop() {
            *after = last;
        }
        Ok(count)
    }

    /// Reindexes the records that were written by a program without one of these indexes.
    pub(super) async fn mend(&self, shard: usize, labels: &[Label]) -> Result<()> {
        for label in labels {
            let mut after = Vec::new();
            while self.reindex_page(shard, &dirty(label), &mut after).await? == limits::PAGE {}
        }
        Ok(())
    }
}
