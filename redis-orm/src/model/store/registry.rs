//! The stored list of a shard's indexes.

use std::collections::BTreeMap;

use super::constants::IndexState;
use super::keys::SCHEMA;
use super::shards::Shards;
use crate::Result;
use crate::model::schema::index::Description;
use crate::model::schema::member::Label;

/// The fields of a shard's schema key.
#[derive(Debug)]
pub(crate) struct Registry(pub(super) BTreeMap<String, Vec<u8>>);

impl Registry {
    pub(crate) async fn read(shards: &Shards, shard: usize) -> Result<Self> {
        let read = redis::Cmd::hgetall(shards.keys.key(shard, SCHEMA));
        let registry = Self(shards.read(read).await?);
        match registry.0.get("layout") {
            Some(stored) if stored != shards.layout.as_bytes() => {
                Err(shards.mismatch(&String::from_utf8_lossy(stored)))
            }
            _ => Ok(registry),
        }
    }

    /// Whether the shard has a registry at all. An empty shard may have none.
    pub(crate) fn exists(&self) -> bool {
        self.0.contains_key("layout")
    }

    /// Whether the server may have evicted some of the shard's records.
    pub(crate) fn is_evictable(&self) -> bool {
        self.0.contains_key("evictable") && self.0.contains_key("ends")
    }

    /// The state of an index, if it is registered.
    pub(crate) fn state(&self, label: &[u8]) -> Option<IndexState> {
        let field = format!("state:{}", String::from_utf8_lossy(label));
        IndexState::from_code(self.0.get(&field)?)
    }

    pub(crate) fn is_ready(&self, label: &[u8]) -> bool {
        self.state(label) == Some(IndexState::Ready)
    }

    /// The label and the description of each index but the primary.
    pub(crate) fn indexes(&self) -> impl Iterator<Item = (Label, Description)> {
        self.0.iter().filter_map(|(field, about)| {
            Some((
                field.strip_prefix("index:")?.as_bytes().try_into().ok()?,
                serde_json::from_slice(about).ok()?,
            ))
        })
    }
}
