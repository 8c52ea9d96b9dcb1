//! Caches by name, without their types, for tools.

mod elements;
mod info;

use std::collections::BTreeMap;

use redis::{Cmd, Value};
use tracing::{Instrument, debug_span};

use self::info::as_json;
pub use self::info::{EntryInfo, EntryState};
use crate::cache::engine::clear::{clear_cache, clear_keys};
use crate::cache::store::address::Keys;
use crate::cache::store::format::{LIST, TOP};
use crate::conn::{Cursor, Request, parse};
use crate::{Db, Page, Result};

/// How many entries a page aims for, and how many steps through the keyspace it may take to find them.
const PAGE: (usize, usize) = (50, 30);

/// The most elements of a list that are shown.
const SHOWN: usize = 200;

/// Enough of an entry to tell its kind, behind the versions of several hundred tags and shards.
const HEAD: isize = 8192;

/// The most parts that a list's owner is taken to have, in an element's key.
const OWNER_PARTS: usize = 16;

/// A cache of any type, from [`Db::stored_cache`].
///
/// Keys are text: the parts of a composite key are joined with `:`, and within a part `%`, `:`, `/`,
/// braces and control characters are percent-encoded. A value cache's key is its JSON, encoded
/// in the same way. Give a key exactly as [`EntryInfo::key`] has it.
#[derive(Debug, Clone)]
pub struct StoredCache {
    db: Db,
    name: String,
    keys: Keys,
}

impl Db {
    /// The names of the caches that have stored something lately, sorted.
    pub async fn cache_names(&self) -> Result<Vec<String>> {
        let directory = Keys::directory_of(self.namespace());
        directory
            .names(self.redis())
            .instrument(debug_span!("cache.names"))
            .await
    }

    /// [`invalidate_tag`](Self::invalidate_tag), for a value that is given as the text of a key: see
    /// [`StoredCache`]. It says whether any entry may have had the tag.
    pub async fn invalidate_stored_tag(&self, name: &str, value: &str) -> Result<bool> {
        // No key has a brace that is not encoded, and one here could name another key.
        if value.contains(['{', '}']) {
            return Ok(false);
        }
        let tag = Keys::of_tags(self.namespace()).tag(name, |out| out.push_str(value))?;
        let keys = [tag.key().to_owned()];
        let dropped = clear_keys(self, &keys).instrument(debug_span!("cache.inspect", tag = name));
        Ok(dropped.await? > 0)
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
    pub async fn page(&self, after: impl crate::Cursor) -> Result<Page<EntryInfo>> {
        let work = async {
            let mut scan = self.db.redis().scan(self.keys.pattern());
            if let Some(cursor) = after.text() {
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

    /// The entry or element with this key, or the list of this owner.
    pub async fn get(&self, key: &str) -> Result<Option<EntryInfo>> {
        let work = async {
            for (stored, field) in self.places(key).await? {
                if let Some(entry) = self.read(&stored, field).await? {
                    return Ok(Some(entry));
                }
            }
            Ok(None)
        };
        work.instrument(self.span()).await
    }

    /// Drops the entry with this key, or the whole list with this owner or element, and says whether
    /// there was one.
    pub async fn invalidate(&self, key: &str) -> Result<bool> {
        let work = async {
            let places = self.places(key).await?;
            let keys = Vec::from_iter(places.into_iter().map(|(stored, _)| stored));
            Ok(clear_keys(&self.db, &keys).await? > 0)
        };
        work.instrument(self.span()).await
    }

    /// Drops every entry and list, and says how many there were.
    pub async fn clear(&self) -> Result<usize> {
        clear_cache(&self.db, &self.keys)
            .instrument(self.span())
            .await
    }

    fn redis_key(&self, escaped: &str) -> Result<String> {
        Ok(self
            .keys
            .plain(|out| out.push_str(escaped))?
            .key()
            .to_owned())
    }

    /// The Redis key of the entry or list that `key` names, and then each list that it would be an
    /// element of, with the element's field.
    async fn places(&self, key: &str) -> Result<Vec<(String, Option<String>)>> {
        let mut places = vec![(self.redis_key(key)?, None)];
        // No key has a brace that is not encoded, and one here could name a field that is no element.
        if key.contains(['{', '}']) {
            return Ok(Vec::new());
        }
        for (at, _) in key.match_indices(':').take(OWNER_PARTS) {
            let list = self.redis_key(&key[..at])?;
            let kind = Request::read(Cmd::key_type(&list));
            if self.db.redis().send::<String>(kind).await? == "hash" {
                places.push((list, Some(key[at + 1..].to_owned())));
            }
        }
        Ok(places)
    }

    /// What is at one of the [`places`](Self::places), with its value.
    async fn read(&self, key: &str, field: Option<String>) -> Result<Option<EntryInfo>> {
        let Some(mut entry) = self.describe(&[key.to_owned()]).await?.pop() else {
            return Ok(None);
        };
        let read = match (field, entry.state) {
            (Some(field), _) => {
                entry.element_of = Some(entry.key.clone());
                entry.key = format!("{}:{field}", entry.key);
                Cmd::hget(key, field)
            }
            (None, EntryState::Value) => Cmd::get(key),
            (None, EntryState::List | EntryState::PartialList) => {
                let (rows, length) = self.some_elements(key).await?;
                (entry.value, entry.elements) = (Some(rows), Some(length));
                return Ok(Some(entry));
            }
            (None, _) => return Ok(Some(entry)),
        };
        let bytes: Option<Vec<u8>> = self.db.redis().send(Request::read(read)).await?;
        (entry.state, entry.value) = match bytes {
            Some(bytes) => (EntryState::of(&bytes), as_json(&bytes)),
            None if entry.state == EntryState::List => (EntryState::Absent, None),
            None => return Ok(None),
        };
        Ok(Some(entry))
    }

    /// Up to [`SHOWN`] of a list's rows by key, and its length.
    async fn some_elements(&self, key: &str) -> Result<(serde_json::Value, usize)> {
        let (redis, marks) = (self.db.redis(), [LIST, TOP]);
        let (mut fields, mut cursor, mut whole) = (BTreeMap::new(), Cursor::default(), false);
        while !whole && fields.len() <= SHOWN {
            let page;
            (page, whole) = redis.scan_hash(key, &mut cursor, SHOWN).await?;
            fields.extend(
                page.into_iter()
                    .filter(|(field, _)| !marks.contains(&field.as_str())),
            );
        }
        let mut length = fields.len();
        if !whole {
            length = redis.send(Request::read(Cmd::hlen(key))).await?;
            for mark in marks {
                let marked = redis.send(Request::read(Cmd::hexists(key, mark))).await?;
                length = length.saturating_sub(marked);
            }
        }
        let left_out = length.saturating_sub(SHOWN);
        let rows: serde_json::Map<_, _> = fields
            .into_iter()
            .take(SHOWN)
            .filter_map(|(field, bytes)| Some((field, as_json(&bytes)?)))
            .collect();
        let length = rows.len() + left_out;
        Ok((rows.into(), length))
    }

    /// Those of `keys` that exist.
    async fn describe(&self, keys: &[String]) -> Result<Vec<EntryInfo>> {
        let questions = |key| {
            [
                Cmd::pttl(key),
                Cmd::getrange(key, 0, HEAD),
                Cmd::hget(key, LIST),
            ]
            .map(Request::read)
        };
        let requests: Vec<_> = keys.iter().flat_map(questions).collect();
        let replies = self.db.redis().send_all(requests).await;
        let mut entries = Vec::new();
        for (key, [ttl, string, mark]) in keys.iter().zip(replies.as_chunks().0) {
            let ttl: i64 = parse(ttl.clone()?)?;
            let state = match (string, mark) {
                _ if ttl == -2 => continue,
                (Ok(Value::BulkString(bytes)), _) | (_, Ok(Value::BulkString(bytes))) => {
                    EntryState::of(bytes)
                }
                (_, Ok(_)) => EntryState::PartialList,
                _ => EntryState::Unreadable,
            };
            entries.push(EntryInfo {
                key: self.keys.part(key).to_owned(),
                element_of: None,
                state,
                ttl_ms: ttl.try_into().ok(),
                value: None,
                elements: None,
            });
        }
        Ok(entries)
    }

    fn span(&self) -> tracing::Span {
        debug_span!("cache.inspect", cache = self.name)
    }
}
