//! The versions of an entry's tags and tables.
//!
//! They are taken before the origin is called, and stored with what it gives. The entry is a hit
//! while they all still stand. Dropping a tag or changing a table removes its version, and a
//! version is never given again.

use std::collections::{BTreeSet, HashMap};

use super::state::Engine;
use crate::cache::store::address::Address;
use crate::cache::store::pin::Pin;
use crate::conn::parse;

/// The keys of the versions that an entry depends on, in the order in which they are stored.
pub(super) fn keys_of<'a>(
    engine: &'a Engine,
    address: &'a Address,
) -> impl Iterator<Item = &'a str> {
    let tables = engine.schema.reads.iter().map(|shard| &*shard.version);
    address.tags().iter().map(Address::key).chain(tables)
}

/// Versions by their keys. One that Redis would not give is left out.
#[derive(Default)]
pub(super) struct Versions(HashMap<String, Vec<u8>>);

impl Versions {
    /// Takes the versions that these entries depend on, and has them outlast an entry that is stored soon.
    pub(super) async fn pin(engine: &Engine, addresses: &[Address]) -> Self {
        if addresses.is_empty() {
            return Self::default();
        }
        let redis = engine.db.redis();
        let lifetime = engine.schema.longest_kept() + engine.shared.lease;
        let (mut keys, mut requests) = (Vec::new(), Vec::new());
        for tag in BTreeSet::from_iter(addresses.iter().flat_map(Address::tags)) {
            keys.push(tag.key());
            requests.push(Pin { tag, lifetime }.request(redis));
        }
        for shard in &engine.schema.reads {
            keys.push(&shard.version);
            requests.push(shard.pin(redis, lifetime));
        }
        let mut versions = HashMap::new();
        for (key, reply) in keys.into_iter().zip(redis.send_all(requests).await) {
            match reply.and_then(parse::<Option<Vec<u8>>>) {
                Ok(version) => versions.extend(version.map(|version| (key.to_owned(), version))),
                Err(error) => engine.tolerate(&error),
            }
        }
        Self(versions)
    }

    /// One entry's versions, joined. Without all of them, the entry must not be stored.
    pub(super) fn of(&self, engine: &Engine, address: &Address) -> Option<Vec<u8>> {
        keys_of(engine, address).try_fold(Vec::new(), |mut all, key| {
            all.extend(self.0.get(key)?);
            Some(all)
        })
    }
}
