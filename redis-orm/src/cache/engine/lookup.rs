//! Deciding whether what memory or Redis has is a hit.

use std::time::{Duration, Instant};

use super::encoding::decode;
use super::state::Engine;
use super::stats::Event;
use super::versions;
use crate::base::token;
use crate::cache::schema::Content;
use crate::cache::store::acquire::Seen;
use crate::cache::store::address::Address;
use crate::cache::store::conditions::Conditions;
use crate::cache::store::format::{HEADER, Kind, LIST, TOP, without_lease};
use crate::cache::store::read::{Found, Reader, Reading};
use crate::common::near::Stamp;
use crate::{Error, Result};

pub(super) enum Lookup {
    Hit(Content),
    /// A hit that is old enough to be loaded again.
    Due(Content, Seen),
    /// A miss, with a value that may be served if the origin fails.
    Stale(Content, Seen),
    Miss(Option<Seen>),
    /// Redis is out of reach.
    Down,
}

/// A lookup, and for how long at most it is sure to stay a plain hit unless Redis says otherwise.
type Verdict = (Lookup, Duration);

/// What memory has for one entry.
pub(super) fn in_memory(engine: &Engine, address: &Address) -> Option<Content> {
    let content = engine.shared.near.as_ref()?.get(address.id())?;
    engine.count(Event::Hit);
    Some(content)
}

/// What Redis has for one entry.
pub(super) async fn one(engine: &Engine, address: &Address) -> Lookup {
    let stamps = Stamps::take(engine, address);
    let verdict = read(engine, address).await;
    record(engine, address, stamps, verdict)
}

/// What memory or Redis has for many entries, of which none is a whole list.
pub(super) async fn many(engine: &Engine, addresses: &[Address]) -> Vec<Lookup> {
    let copies = Vec::from_iter(addresses.iter().map(|address| in_memory(engine, address)));
    let unknown = addresses
        .iter()
        .zip(&copies)
        .filter(|(_, copy)| copy.is_none());
    let (unknown, stamps): (Vec<_>, Vec<_>) = unknown
        .map(|(address, _)| (address, Stamps::take(engine, address)))
        .unzip();
    let readings = reader(engine).entries(&unknown).await;
    let from_redis = unknown.into_iter().zip(stamps).zip(readings);
    let mut from_redis = from_redis.map(|((address, stamps), reading)| {
        record(engine, address, stamps, judge(engine, address, reading))
    });
    let lookup = |copy: Option<Content>| {
        copy.map(Lookup::Hit)
            .or_else(|| from_redis.next())
            .unwrap_or(Lookup::Down)
    };
    copies.into_iter().map(lookup).collect()
}

/// Looks again at an entry that missed. `stored` is what a script has since found there, if it said.
pub(super) async fn again(engine: &Engine, address: &Address, stored: Option<Vec<u8>>) -> Lookup {
    let reader = reader(engine);
    let says_all = !address.is_list() && reader.reads_only(address);
    match stored.filter(|_| says_all) {
        Some(bytes) => judge(engine, address, Ok(Reading::of(Found::Entry(bytes)))).0,
        None => read(engine, address).await.0,
    }
}

async fn read(engine: &Engine, address: &Address) -> Verdict {
    if address.is_list() {
        return Box::pin(list(engine, address)).await;
    }
    judge(engine, address, reader(engine).entry(address).await)
}

fn judge(engine: &Engine, address: &Address, reading: Result<Reading>) -> Verdict {
    let mut reading = match reading {
        Ok(reading) => reading,
        Err(error) => return failed(engine, &error),
    };
    match std::mem::replace(&mut reading.found, Found::Nothing) {
        Found::Entry(bytes) => judge_value(
            engine,
            address.field().unwrap_or_default(),
            &bytes,
            &reading,
        ),
        Found::ListMark(mark) if is_complete(engine, &mark, &reading) => {
            hit(Content::Absent, &reading, 0)
        }
        Found::ListMark(_) | Found::Nothing => miss(None),
    }
}

fn judge_value(engine: &Engine, field: &str, bytes: &[u8], reading: &Reading) -> Verdict {
    let value = without_lease(bytes);
    let (conditions, entry) = Conditions::split(value);
    let is_current = reading.has_versions(conditions.versions);
    let unusable = || miss(Some(Seen::unusable(field, value.to_vec())));
    let Some(content) = is_current.then(|| decode(engine, entry)).flatten() else {
        return unusable();
    };
    let Conditions {
        due_below,
        stale_below,
        ..
    } = conditions;
    // The entry may have been stored by a program with other options than this one's.
    let lookup = match reading.left_ms {
        // It was stored between the two questions, so the request for the lease will find it.
        None if stale_below > 0 && engine.schema.reloads() => return miss(None),
        None if stale_below > 0 => return unusable(),
        Some(left) if left < stale_below => {
            if Duration::from_millis(stale_below - left) > engine.schema.stale_if_error {
                // It is there only because a lease keeps it, whose holder is worth waiting for.
                return miss(Some(Seen::to_keep(value)));
            }
            Lookup::Stale(content, Seen::to_keep(value))
        }
        Some(left) if left < due_below && engine.schema.refresh.is_some() => {
            Lookup::Due(content, Seen::to_keep(value))
        }
        _ => return hit(content, reading, due_below.max(stale_below)),
    };
    (lookup, Duration::ZERO)
}

/// Whether `mark` is that of a complete list, of this type's shape, whose tags and tables have not changed.
fn is_complete(engine: &Engine, mark: &[u8], reading: &Reading) -> bool {
    let versions = mark.get(HEADER + token::LEN..);
    mark.starts_with(&Kind::Complete.header(engine.schema.shape))
        && reading.has_versions(versions.unwrap_or_default())
}

async fn list(engine: &Engine, address: &Address) -> Verdict {
    let (reader, complete) = (reader(engine), Kind::Complete.header(engine.schema.shape));
    let read = tokio::try_join!(reader.entry(address), reader.list(address.key(), &complete));
    let (reading, fields) = match read {
        Ok(read) => read,
        Err(error) => return failed(engine, &error),
    };
    match fields.iter().find(|(field, _)| field == LIST) {
        Some((_, mark)) if is_complete(engine, mark, &reading) => {}
        Some((_, mark)) => return miss(Some(Seen::unusable(LIST, mark.clone()))),
        None => return miss(None),
    }
    let mut rows = Vec::with_capacity(fields.len());
    for (field, bytes) in fields
        .into_iter()
        .filter(|(field, _)| field != LIST && field != TOP)
    {
        match judge_value(engine, &field, &bytes, &reading).0 {
            Lookup::Hit(Content::Row(row)) => rows.push((field, row)),
            Lookup::Hit(_) => {}
            _ => return miss(Some(Seen::unusable(&field, bytes))),
        }
    }
    hit(Content::List(rows.into()), &reading, 0)
}

/// A hit, which stays one until its key has `ends_below` milliseconds left or a record of its tables expires.
fn hit(content: Content, reading: &Reading, ends_below: u64) -> Verdict {
    let left = reading.left_ms.map(|left| left.saturating_sub(ends_below));
    let left = left.map_or(Duration::MAX, Duration::from_millis);
    let lasts = left.min(reading.tables_left.unwrap_or(Duration::MAX));
    (Lookup::Hit(content), lasts)
}

fn miss(seen: Option<Seen>) -> Verdict {
    (Lookup::Miss(seen), Duration::ZERO)
}

/// An error that is no outage, such as a key of the wrong type, is a miss. The request for the
/// lease then mends it or reports it.
fn failed(engine: &Engine, error: &Error) -> Verdict {
    if !error.is_outage() {
        return miss(None);
    }
    engine.tolerate(error);
    (Lookup::Down, Duration::ZERO)
}

/// With `near`, reads go over the connections that the servers send invalidations to. A server may be
/// late to say that a key has expired, so they also ask for every deadline that `ttl` does not imply.
fn reader(engine: &Engine) -> Reader<'_> {
    let (schema, near) = (&engine.schema, engine.shared.near.as_ref());
    Reader {
        redis: near.map_or(engine.db.redis(), |near| near.redis()),
        sizes: &engine.shared.sizes,
        tables: &schema.reads,
        times_entries: schema.reloads() || (near.is_some() && schema.ttl_with.is_some()),
        times_tables: near.is_some(),
    }
}

/// What a copy in memory needs from before its read.
struct Stamps {
    of_entry: Stamp,
    of_versions: Vec<Stamp>,
    taken: Instant,
}

impl Stamps {
    fn take(engine: &Engine, address: &Address) -> Option<Self> {
        let near = engine.shared.near.as_ref()?;
        Some(Self {
            of_entry: near.stamp(address.key()),
            of_versions: Vec::from_iter(
                versions::keys_of(engine, address).map(|key| near.stamp(key)),
            ),
            taken: Instant::now(),
        })
    }
}

/// Counts a lookup, and keeps a hit in memory.
fn record(engine: &Engine, address: &Address, stamps: Option<Stamps>, verdict: Verdict) -> Lookup {
    let (lookup, lasts) = verdict;
    engine.count(match lookup {
        Lookup::Hit(_) | Lookup::Due(..) => Event::Hit,
        Lookup::Stale(..) | Lookup::Miss(_) | Lookup::Down => Event::Miss,
    });
    if let (Lookup::Hit(content), Some(near), Some(stamps)) = (&lookup, &engine.shared.near, stamps)
    {
        // The entry in Redis ends at least a twentieth of its `ttl` early.
        let lifetime = (engine.schema.longest_for(content) / 20)
            .min(lasts.saturating_sub(stamps.taken.elapsed()));
        let rows = content.elements().len().max(1) as u64;
        let stamps = (stamps.of_entry, &stamps.of_versions[..]);
        near.keep_while(address.id(), stamps, content.clone(), rows, lifetime);
    }
    lookup
}
