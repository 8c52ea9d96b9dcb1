//! What a tool is told of an entry.

use std::fmt;

use serde::Serialize;

use crate::cache::store::conditions::Conditions;
use crate::cache::store::format::{Kind, without_lease};

/// One entry, or one list.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct EntryInfo {
    /// Its key, or a list's owner.
    pub key: String,
    /// The owner of the list, if it is one of a list's elements.
    pub element_of: Option<String>,
    /// What it holds. Readers may yet refuse it, for its age or because one of its tags or tables has changed.
    pub state: EntryState,
    /// The milliseconds until it expires.
    pub ttl_ms: Option<u64>,
    /// The row, or up to 200 elements of the list by key. Only [`StoredCache::get`](crate::StoredCache::get) reads it.
    /// A map's key that is no string is given as its JSON, and bytes as an array. A 128-bit integer is stored as 16
    /// bytes, so any 16 bytes are given as one: in a string if it needs more than 64 bits or may be negative.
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
    pub(super) fn of(bytes: &[u8]) -> Self {
        match Kind::of(innermost(bytes)) {
            Some((Kind::Row, _)) => Self::Value,
            Some((Kind::Absent, _)) => Self::Absent,
            Some((Kind::Complete, _)) => Self::List,
            Some((Kind::Lease | Kind::Hole, _)) => Self::Pending,
            Some((Kind::Conditional, _)) | None => Self::Unreadable,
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

/// The entry in stored bytes, without a lease that keeps it or the conditions that it is under.
fn innermost(bytes: &[u8]) -> &[u8] {
    Conditions::split(without_lease(bytes)).1
}

/// The row in stored bytes, if they hold one.
pub(super) fn as_json(bytes: &[u8]) -> Option<serde_json::Value> {
    let (Kind::Row, mut row) = Kind::of(innermost(bytes))? else {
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
        // By way of its text, or 19.99 would be 19.989999771118164.
        Packed::F32(number) => float(number.to_string().parse().unwrap_or(number.into())),
        Packed::F64(number) => float(number),
        Packed::String(text) => String::from_utf8_lossy(text.as_bytes()).into(),
        Packed::Binary(bytes) => bytes.try_into().map_or_else(Json::from, wide_integer),
        Packed::Ext(_, bytes) => bytes.into(),
        Packed::Array(items) => items.into_iter().map(to_json).collect(),
        Packed::Map(pairs) => pairs
            .into_iter()
            .map(|(name, value)| (key(name), to_json(value)))
            .collect(),
    }
}

/// Nothing that is stored says whether it is a `u128` or an `i128`.
fn wide_integer(bytes: [u8; 16]) -> serde_json::Value {
    let (unsigned, signed) = (u128::from_be_bytes(bytes), i128::from_be_bytes(bytes));
    match u64::try_from(unsigned) {
        Ok(small) => small.into(),
        Err(_) if signed < 0 => format!("{unsigned}, or {signed} if it is signed").into(),
        Err(_) => unsigned.to_string().into(),
    }
}
