//! Deciding whether what memory or Redis has is a hit.

use super::encoding::decode;
use super::state::Engine;
use crate::cache::schema::Content;
use crate::cache::store::acquire::Unusable;
use crate::cache::store::address::Address;
use crate::cache::store::format::{Kind, LIST, TOP};
use crate::cache::store::read::{self, Found};
use crate::common::near::Stamp;
use crate::conn::Redis;
use crate::{Error, Result};

pub(super) enum Lookup {
    Hit(Content),
    Miss(Option<Unusable>),
    /// Redis is out of reach.
    Down,
}

/// What memory has for one entry.
pub(super) fn in_memory(engine: &Engine, address: &Address) -> Option<Content> {
    let content = engine.shared.near.as_ref()?.get(address.id())?;
    engine.shared.counters.hits.add();
    Some(content)
}

/// What Redis has for one entry.
pub(super) async fn one(engine: &Engine, address: &Address) -> Lookup {
    let stamp = stamp(engine, address);
    let lookup = if address.is_list() {
        Box::pin(list(engine, address)).await
    } else {
        judge(engine, address, read::entry(reader(engine), address).await)
    };
    record(engine, address, stamp, lookup)
}

/// What memory or Redis has for many entries, of which none is a whole list.
pub(super) async fn many(engine: &Engine, addresses: &[Address]) -> Vec<Lookup> {
    let copies = Vec::from_iter(addresses.iter().map(|address| in_memory(engine, address)));
    let unknown = addresses
        .iter()
        .zip(&copies)
        .filter(|(_, copy)| copy.is_none());
    let (unknown, stamps): (Vec<_>, Vec<_>) = unknown
        .map(|(address, _)| (address, stamp(engine, address)))
        .unzip();
    let found = read::entries(reader(engine), &unknown).await;
    let mut from_redis =
        unknown
            .into_iter()
            .zip(stamps)
            .zip(found)
            .map(|((address, stamp), found)| {
                record(engine, address, stamp, judge(engine, address, found))
            });
    let lookup = |copy: Option<Content>| {
        copy.map(Lookup::Hit)
            .or_else(|| from_redis.next())
            .unwrap_or(Lookup::Down)
    };
    copies.into_iter().map(lookup).collect()
}

/// Looks again at an entry that missed, and in which a script has since found `bytes`.
pub(super) async fn again(engine: &Engine, address: &Address, bytes: Vec<u8>) -> Lookup {
    match address.is_list() {
        true => list(engine, address).await,
        false => judge(engine, address, Ok(Found::Entry(bytes))),
    }
}

fn judge(engine: &Engine, address: &Address, found: Result<Found>) -> Lookup {
    match found {
        Ok(Found::Entry(bytes)) => match decode(engine, &bytes) {
            Some(content) => Lookup::Hit(content),
            None => unusable(address.field().unwrap_or_default(), bytes),
        },
        Ok(Found::ListMark(mark))
            if mark.starts_with(&Kind::Complete.header(engine.schema.shape)) =>
        {
            Lookup::Hit(Content::Absent)
        }
        Ok(Found::ListMark(_) | Found::Nothing) => Lookup::Miss(None),
        Err(error) => judge_error(engine, &error),
    }
}

/// An error that is no outage, such as a key of the wrong type, is a miss. The request for the
/// lease then mends it or reports it.
fn judge_error(engine: &Engine, error: &Error) -> Lookup {
    if !error.is_outage() {
        return Lookup::Miss(None);
    }
    engine.tolerate(error);
    Lookup::Down
}

async fn list(engine: &Engine, address: &Address) -> Lookup {
    let complete = Kind::Complete.header(engine.schema.shape);
    let fields = match read::list(reader(engine), address.key(), &complete).await {
        Ok(fields) => fields,
        Err(error) => return judge_error(engine, &error),
    };
    match fields.iter().find(|(field, _)| field == LIST) {
        Some((_, mark)) if mark.starts_with(&complete) => {}
        Some((_, mark)) => return unusable(LIST, mark.clone()),
        None => return Lookup::Miss(None),
    }
    let mut rows = Vec::with_capacity(fields.len());
    for (field, bytes) in fields
        .into_iter()
        .filter(|(field, _)| field != LIST && field != TOP)
    {
        match decode(engine, &bytes) {
            Some(Content::Row(row)) => rows.push((field, row)),
            Some(_) => {}
            None => return unusable(&field, bytes),
        }
    }
    Lookup::Hit(Content::List(rows.into()))
}

fn unusable(field: &str, bytes: Vec<u8>) -> Lookup {
    let field = field.to_owned();
    Lookup::Miss(Some(Unusable { field, bytes }))
}

/// With `near`, reads go over the connections that the servers send invalidations to.
fn reader(engine: &Engine) -> &Redis {
    let near = engine.shared.near.as_ref();
    near.map_or(engine.db.redis(), |near| near.redis())
}

fn stamp(engine: &Engine, address: &Address) -> Option<Stamp> {
    Some(engine.shared.near.as_ref()?.stamp(address.key()))
}

/// Counts a lookup, and keeps a hit in memory.
fn record(engine: &Engine, address: &Address, stamp: Option<Stamp>, lookup: Lookup) -> Lookup {
    let Lookup::Hit(content) = &lookup else {
        engine.shared.counters.misses.add();
        return lookup;
    };
    engine.shared.counters.hits.add();
    if let (Some(near), Some(stamp)) = (&engine.shared.near, stamp) {
        // The entry in Redis ends at least this long before its `ttl` does.
        let lifetime = engine.schema.ttl_of(content) / 20;
        let rows = content.elements().len().max(1) as u64;
        near.keep(address.id(), stamp, content.clone(), rows, lifetime);
    }
    lookup
}
