//! The names of a table's keys.

use std::collections::BTreeMap;

use crate::base::key::{Namespace, escape, glob, unescape_text};
use crate::model::schema::limits;

// What follows a shard's stem in each of its keys.
pub(crate) const SCHEMA: &str = "schema";
pub(crate) const INDEX: &str = "index";
pub(crate) const MEMOS: &str = "memos";
pub(crate) const DEADLINES: &str = "deadlines";
pub(crate) const RECORD: &str = "r:";

/// The keys of one table in one namespace.
#[derive(Debug, Clone)]
pub(crate) struct Keys {
    /// What the keys of each shard start with.
    stems: Vec<String>,
}

impl Keys {
    /// The first shard is where a table with no shards would be, so every program meets its registry.
    pub(crate) fn new(namespace: &Namespace, name: &str, shards: usize) -> Self {
        let tag = ["m:", &escape(name)].concat();
        let stem = |shard| match shard {
            0 => namespace.colocated(&tag) + ":",
            _ => namespace.tagged(&format!("{tag}:{shard}")) + ":",
        };
        Self {
            stems: (0..shards).map(stem).collect(),
        }
    }

    pub(crate) fn shards(&self) -> usize {
        self.stems.len()
    }

    pub(crate) fn shard_of(&self, id: &str) -> usize {
        if self.shards() == 1 {
            return 0;
        }
        crate::base::key::spread(id) as usize % self.shards()
    }

    /// These ids, grouped by their shards.
    pub(crate) fn by_shard<'a>(
        &self,
        ids: impl IntoIterator<Item = &'a str>,
    ) -> BTreeMap<usize, Vec<&'a str>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for id in ids {
            groups.entry(self.shard_of(id)).or_default().push(id);
        }
        groups
    }

    /// What each of a shard's keys starts with.
    pub(crate) fn stem(&self, shard: usize) -> &str {
        &self.stems[shard]
    }

    /// One of a shard's own keys, such as [`INDEX`].
    pub(crate) fn key(&self, shard: usize, name: &str) -> String {
        [&self.stems[shard], name].concat()
    }

    pub(crate) fn record(&self, id: &str) -> String {
        [&self.stems[self.shard_of(id)], RECORD, id].concat()
    }

    /// `SCAN` patterns for the records of the first shard, and of any others.
    pub(crate) fn record_patterns(&self) -> impl Iterator<Item = String> + use<> {
        let others = self
            .stems
            .get(1)
            .map(|stem| glob(stem.trim_end_matches("1}:")) + "*}:" + RECORD + "*");
        [glob(&self.key(0, RECORD)) + "*"].into_iter().chain(others)
    }

    /// The id in a record's key.
    pub(crate) fn id_in<'k>(&self, key: &'k str) -> Option<&'k str> {
        let id = self
            .stems
            .iter()
            .find_map(|stem| key.strip_prefix(stem)?.strip_prefix(RECORD))?;
        Some(id).filter(|id| self.record(id) == key)
    }

    /// The part of a shard's keys that decides their cluster slot.
    pub(crate) fn tag(&self, shard: usize) -> &str {
        self.stems[shard].split('}').next().unwrap_or_default()
    }
}

/// The key of the sorted set that names a namespace's tables.
pub(crate) fn directory(namespace: &Namespace) -> String {
    namespace.colocated("m") + ":tables"
}

/// Follows a scope's tag in the key that holds up its transactions while it is cleared.
pub(crate) const CLEARING: &str = ":m:clearing";

pub(crate) fn clearing(namespace: &Namespace) -> String {
    namespace.colocated(&CLEARING[1..])
}

/// Where a key of a table in a scope belongs.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Location<'k> {
    pub(crate) table: String,
    pub(crate) shard: usize,
    /// The record's id, unless it is one of the table's own keys.
    pub(crate) id: Option<&'k str>,
}

impl<'k> Location<'k> {
    /// It gives `None` unless the key belongs to a table of exactly this scope.
    pub(crate) fn of(scope: &Namespace, key: &'k str) -> Option<Self> {
        let (table, shard, rest) = match key.strip_prefix(&scope.colocated("m:")) {
            Some(rest) => rest.split_once(':').map(|(table, rest)| (table, 0, rest))?,
            None => {
                let (tag, rest) = key.strip_prefix(&scope.open_tag("m:"))?.split_once("}:")?;
                let (table, shard) = tag.split_once(':')?;
                let shard = shard
                    .parse()
                    .ok()
                    .filter(|shard| (1..limits::SHARDS).contains(shard))?;
                (table, shard, rest)
            }
        };
        let id = rest.strip_prefix(RECORD);
        let is_known = id.is_some() || [SCHEMA, INDEX, MEMOS, DEADLINES].contains(&rest);
        is_known.then(|| Self {
            table: unescape_text(table),
            shard,
            id,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_says_where_it_belongs() {
        let scope = Namespace::root("m:").unwrap().child("a}:m");
        let keys = Keys::new(&scope, "odd:}", 3);
        for id in ["1", "2", "3", "r:schema"] {
            let (table, shard) = ("odd:}".to_owned(), keys.shard_of(id));
            let (record, own) = (keys.record(id), keys.key(shard, MEMOS));
            assert_eq!(
                Location::of(&scope, &record),
                Some(Location {
                    table,
                    shard,
                    id: Some(id)
                })
            );
            assert_eq!(Location::of(&scope, &own).unwrap().id, None);
            assert_eq!(Location::of(&scope.child("b"), &record), None);
        }
        assert_eq!(Location::of(&scope, &directory(&scope)), None);
    }
}
