//! The stored list of a table's indexes, and writing records' entries again.

use std::collections::{BTreeMap, VecDeque};

use super::engine::Engine;
use super::keys::{Keys, SCHEMA, id_of, ids_of, shard_script};
use super::limits;
use super::op::Op;
use super::query::ranges::dirty;
use super::schema::{Description, Label};
use super::write::found;
use crate::conn::{Lifetime, Request, Script};
use crate::{Error, Result};

static KEEP: Script = shard_script!(Writes, "lua/lib/registry.lua", "lua/schema.lua");

/// How often a record that keeps changing is read again.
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

    /// Writes the index entries of these records from what their hashes hold. Of a record that changes
    /// meanwhile it writes only those in the indexes that are `needed`.
    ///
    /// Gives the ids of the records in which the fields of those indexes kept changing.
    pub(super) async fn reindex(
        &self,
        mut ids: Vec<String>,
        needed: &[Label],
        unreadable: Unreadable,
    ) -> Result<Vec<String>> {
        let all = self.schema.labels();
        for attempt in 0..ATTEMPTS {
            let labels = if attempt == 0 { &all } else { needed };
            let mut ops = Vec::with_capacity(ids.len());
            for (id, row) in ids.iter().zip(self.get_many(&ids).await?) {
                ops.push(match row {
                    Some(row) => match (self.schema.redraft)(id, &row) {
                        Ok(draft) => Op::index(self.schema, &draft, &row, labels),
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
        Ok(ids)
    }

    /// Reindexes the records that are marked in any of these indexes. If a program that lacks an index
    /// keeps changing its field in one of them, the others are done and the inner result is [`Error::Conflict`].
    pub(super) async fn mend(
        &self,
        shard: usize,
        labels: &[Label],
        unreadable: Unreadable,
    ) -> Result<Result<()>> {
        let marks = |&label| (label, self.keys.members(shard, dirty(&label)));
        let (mut walks, mut stuck) = (VecDeque::from_iter(labels.iter().map(marks)), None);
        // The indexes take turns, or each would have all the marks made while those before it were mended.
        while let Some((label, mut marks)) = walks.pop_front() {
            let Some(page) = marks.next_page(limits::PAGE).await? else {
                continue;
            };
            walks.push_back((label, marks));
            let changing = self.reindex(ids_of(&page), &[label], unreadable).await?;
            for mark in page.iter().filter(|mark| changing.contains(&id_of(mark))) {
                // A writer that has the index does the mending, and takes the mark away.
                if stuck.is_none() && self.keys.has_member(shard, mark).await? {
                    stuck = Some(id_of(mark));
                }
            }
        }
        let model = self.schema.name();
        Ok(stuck.map_or(Ok(()), |id| Err(Error::Conflict { model, id })))
    }
}
