//! Caches by name, without their types, for tools.

use std::collections::BTreeMap;
use std::fmt;

use redis::{Cmd, Value};
use serde::Serialize;
use tracing::{Instrument, debug_span};

use super::engine::{Keys, Kind, LIST, TOP};
use crate::base::key::{escape, readings};
use crate::conn::{Cursor, Request, parse};
use crate::{Db, Page, Result};

/// How many entries a page aims for, and how many steps through the keyspace it may take to find them.
const PAGE: (usize, usize) = (50, 30);

/// The most elements of a list that are shown.
const SHOWN: usize = 200;

/// The most parts that a list's owner is taken to have, in an element's key.
const OWNER_PARTS: usize = 16;

/// A cache of any type, from [`Db::stored_cache`].
///
/// Keys are text: the parts of a composite key are joined with `:`, and within a part `%`, `:`, `/`,
/// braces and control characters are percent-encoded. A value cache's key is its JSON.
/// A key may also be given with nothing encoded, and a JSON string without its quotes.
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
    /// The row, or up to 200 elements of the list by key. Only [`StoredCache::get`] reads it.
    /// A map's key that is no string is given as its JSON, and bytes as an array.
    pub value: Option<serde_json::Value>,
    /// The length of the list, with `value`. For a long one, it counts the elements that are being
    /// loaded or are known to be absent too.
    pub elements: Option<usize>,
}

impl EntryInfo {
    /// How many elements `value` has and how many the list has, if some are left out.
    pub fn excerpt(&self) -> Option<(usize, usize)> {
        let (shown, all) = (self.value.as_ref()?.as_object()?.len(), self.elements?);
        (shown < all).then_some((shown, all))
    }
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

impl EntryState {
    fn of(bytes: &[u8]) -> Self {
        match Kind::of(bytes) {
            Some((Kind::Row, _)) => Self::Value,
            Some((Kind::Absent, _)) => Self::Absent,
            Some((Kind::Complete, _)) => Self::List,
            Some((Kind::Lease | Kind::Hole, _)) => Self::Pending,
            None => Self::Unreadable,
        }
    }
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
    /// there was one. If the key can be read in several ways, it drops what each names.
    pub async fn invalidate(&self, key: &str) -> Result<bool> {
        let work = async {
            let mut dropped = false;
            for (stored, _) in self.places(key).await? {
                let unlink = Request::write(Cmd::unlink(stored));
                dropped |= self.db.redis().send::<bool>(unlink).await?;
            }
            Ok(dropped)
        };
        work.instrument(self.span()).await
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

    fn redis_key(&self, escaped: &str) -> Result<String> {
        Ok(self
            .keys
            .plain(|out| out.push_str(escaped))?
            .key()
            .to_owned())
    }

    /// The Redis keys that a person may mean by `typed`, the likeliest first. One that comes with a
    /// field is a list, and the field is the element.
    async fn places(&self, typed: &str) -> Result<Vec<(String, Option<String>)>> {
        let readings = readings(typed);
        // No other reading is shorter, JSON's spaces aside.
        self.redis_key(&readings[0])?;
        let json = [
            without_spaces(typed),
            serde_json::Value::from(typed).to_string(),
        ]
        .map(escape);
        let mut places: Vec<_> = readings
            .iter()
            .chain(&json)
            .filter_map(|text| Some((self.redis_key(text).ok()?, None)))
            .collect();
        for text in &readings {
            for (at, _) in text.match_indices(':').take(OWNER_PARTS) {
                let Ok(list) = self.redis_key(&text[..at]) else {
                    break;
                };
                let kind = Request::read(Cmd::key_type(&list));
                if self.db.redis().send::<String>(kind).await? == "hash" {
                    places.push((list, Some(text[at + 1..].to_owned())));
                }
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
                Cmd::getrange(key, 0, 1),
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

/// `json` without the white space between its tokens. Its fields keep their order.
fn without_spaces(json: &str) -> String {
    let (mut quoted, mut escaped) = (false, false);
    let matters = |c: &char| {
        quoted ^= *c == '"' && !escaped;
        escaped = *c == '\\' && !escaped;
        quoted || !c.is_ascii_whitespace()
    };
    // Other text is left alone, or `a b` would name `ab`.
    match serde_json::from_str::<serde::de::IgnoredAny>(json) {
        Ok(_) => json.chars().filter(matters).collect(),
        Err(_) => json.to_owned(),
    }
}

fn as_json(bytes: &[u8]) -> Option<serde_json::Value> {
    let (Kind::Row, mut row) = Kind::of(bytes)? else {
        return None;
    };
    rmpv::decode::read_value(&mut row).ok().map(to_json)
}

fn to_json(value: rmpv::Value) -> serde_json::Value {
    use rmpv::Value as Packed;
    use serde_json::Value as Json;

    let float = |float: f64| match float.is_finite() {
        true => Json::from(float),
        false => float.to_string().into(),
    };
    let key = |key| match to_json(key) {
        Json::String(text) => text,
        other => other.to_string(),
    };
    match value {
        Packed::Nil => Json::Null,
        Packed::Boolean(truth) => truth.into(),
        Packed::Integer(number) => number.as_u64().map_or(number.as_i64().into(), Json::from),
        Packed::F32(number) => float(number.into()),
        Packed::F64(number) => float(number),
        Packed::String(text) => String::from_utf8_lossy(text.as_bytes()).into(),
        Packed::Binary(bytes) | Packed::Ext(_, bytes) => bytes.into(),
        Packed::Array(items) => items.into_iter().map(to_json).collect(),
        Packed::Map(pairs) => pairs
            .into_iter()
            .map(|(name, value)| (key(name), to_json(value)))
            .collect(),
    }
}
