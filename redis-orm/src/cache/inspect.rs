//! Caches by name, without their types, for tools.

use std::fmt;

use redis::{Cmd, Value};
use serde::Serialize;
use tracing::{Instrument, debug_span};

use super::engine::{Keys, Kind, LIST};
use crate::conn::{Cursor, Request, parse};
use crate::key::{escape, unescape};
use crate::{Db, Page, Result};

/// How many entries a page aims for, and how many steps through the keyspace it may take to find them.
const PAGE: (usize, usize) = (50, 30);

/// The most elements of a list that are shown.
const SHOWN: usize = 200;

/// A cache of any type, from [`Db::stored_cache`].
///
/// Keys are text: the parts of a composite key are joined with `:`, and within a part `%`, `:`, `/`,
/// braces and control characters are percent-encoded. A value cache's key is its JSON.
#[derive(Debug, Clone)]
pub struct StoredCache {
    db: Db,
    name: String,
    keys: Keys,
}

/// One entry, or one list.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct EntryInfo {
    /// Its key, or a list's owner.
    pub key: String,
    /// What it holds.
    pub state: EntryState,
    /// The milliseconds until it expires.
    pub ttl_ms: Option<u64>,
    /// The row, or some elements of the list by key. Only [`StoredCache::get`] reads it, and only
    /// where JSON can express it.
    pub value: Option<serde_json::Value>,
}

/// What an entry holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EntryState {
    /// A row.
    Value,
    /// The fact that the origin has no such row.
    Absent,
    /// A list that was loaded whole.
    List,
    /// Some elements of a list.
    PartialList,
    /// Nothing yet: it is being loaded or written.
    Pending,
    /// Something that this release cannot read, and so a miss.
    Unreadable,
}

impl fmt::Display for EntryState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Value => "a value",
            Self::Absent => "no such row",
            Self::List => "a list",
            Self::PartialList => "part of a list",
            Self::Pending => "nothing yet",
            Self::Unreadable => "something unreadable",
        })
    }
}

impl Db {
    /// The names of the caches that have stored something lately, sorted.
    pub async fn cache_names(&self) -> Result<Vec<String>> {
        let read = Request::read(Cmd::zrange(Keys::names_in(self.namespace()), 0, -1));
        let mut names: Vec<String> = self
            .redis()
            .send(read)
            .instrument(debug_span!("cache.names"))
            .await?;
        names.sort();
        Ok(names)
    }

    /// The cache with this name, whatever its type.
    pub fn stored_cache(&self, name: &str) -> StoredCache {
        StoredCache {
            db: self.clone(),
            name: name.to_owned(),
            keys: Keys::new(self.namespace(), name),
        }
    }
}

impl StoredCache {
    /// The first page of entries, or the one at a cursor. They are in no order, and among many other
    /// keys a page may have none and still have a next.
    pub async fn page(&self, cursor: Option<&str>) -> Result<Page<EntryInfo>> {
        let work = async {
            let mut scan = self.db.redis().scan(self.keys.pattern());
            if let Some(cursor) = cursor {
                scan.seek(cursor).await?;
            }
            let mut keys = Vec::new();
            for _ in 0..PAGE.1 {
                let Some(more) = scan.step().await? else {
                    break;
                };
                keys.extend(more);
                if keys.len() >= PAGE.0 {
                    break;
                }
            }
            keys.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
            keys.dedup();
            Ok(Page {
                rows: self.describe(&keys).await?,
                next: scan.position(),
            })
        };
        work.instrument(self.span()).await
    }

    /// The entry with this key, or the list of this owner.
    pub async fn get(&self, key: &str) -> Result<Option<EntryInfo>> {
        let work = async {
            let (key, redis) = (self.redis_key(key)?, self.db.redis());
            let Some(mut entry) = self.describe(std::slice::from_ref(&key)).await?.pop() else {
                return Ok(None);
            };
            entry.value = match entry.state {
                EntryState::Value => redis
                    .send::<Option<Vec<u8>>>(Request::read(Cmd::get(&key)))
                    .await?
                    .and_then(|bytes| as_json(&bytes)),
                EntryState::List | EntryState::PartialList => {
                    let (fields, _) = redis.scan_hash(&key, &mut Cursor::default(), SHOWN).await?;
                    Some(
                        fields
                            .into_iter()
                            .filter_map(|(field, bytes)| Some((field, as_json(&bytes)?)))
                            .collect(),
                    )
                }
                _ => None,
            };
            Ok(Some(entry))
        };
        work.instrument(self.span()).await
    }

    /// Drops the entry with this key, or the list of this owner, and says whether there was one.
    pub async fn invalidate(&self, key: &str) -> Result<bool> {
        let unlink = Request::write(Cmd::unlink(self.redis_key(key)?));
        self.db.redis().send(unlink).instrument(self.span()).await
    }

    /// Drops every entry and list, and says how many there were.
    pub async fn clear(&self) -> Result<usize> {
        self.db
            .redis()
            .scan(self.keys.pattern())
            .unlink_all()
            .instrument(self.span())
            .await
    }

    fn redis_key(&self, key: &str) -> Result<String> {
        let parts: Vec<_> = key.split(':').map(|part| escape(unescape(part))).collect();
        Ok(self
            .keys
            .plain(|out| out.push_str(&parts.join(":")))?
            .key()
            .to_owned())
    }

    /// Those of `keys` that exist.
    async fn describe(&self, keys: &[String]) -> Result<Vec<EntryInfo>> {
        let questions = |key| {
            [
                Cmd::pttl(key),
                Cmd::getrange(key, 0, 1),
                Cmd::hget(key, LIST),
            ]
            .map(Request::read)
        };
        let requests: Vec<_> = keys.iter().flat_map(questions).collect();
        let replies = self.db.redis().send_all(requests).await;
        let kind = |bytes: &[u8]| Kind::of(bytes).map(|(kind, _)| kind);
        let mut entries = Vec::new();
        for (key, [ttl, string, mark]) in keys.iter().zip(replies.as_chunks().0) {
            let ttl: i64 = parse(ttl.clone()?)?;
            let state = match (string, mark) {
                _ if ttl == -2 => continue,
                (Ok(Value::BulkString(bytes)), _) | (_, Ok(Value::BulkString(bytes))) => {
                    match kind(bytes) {
                        Some(Kind::Row) => EntryState::Value,
                        Some(Kind::Absent) => EntryState::Absent,
                        Some(Kind::Complete) => EntryState::List,
                        Some(Kind::Lease | Kind::Hole) => EntryState::Pending,
                        None => EntryState::Unreadable,
                    }
                }
                (_, Ok(_)) => EntryState::PartialList,
                _ => EntryState::Unreadable,
            };
            entries.push(EntryInfo {
                key: self.keys.part(key).to_owned(),
                state,
                ttl_ms: ttl.try_into().ok(),
                value: None,
            });
        }
        Ok(entries)
    }

    fn span(&self) -> tracing::Span {
        debug_span!("cache.inspect", cache = self.name)
    }
}

fn as_json(bytes: &[u8]) -> Option<serde_json::Value> {
    let (Kind::Row, row) = Kind::of(bytes)? else {
        return None;
    };
    rmp_serde::from_slice(row).ok()
}
