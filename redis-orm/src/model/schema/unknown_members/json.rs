//! JSON as it is written, for comparing and merging.

use std::hash::{DefaultHasher, Hash, Hasher};

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::value::RawValue;

use crate::value::BadValue;

/// The depth at which `serde_json` stops decoding. Anything deeper is carried as it is.
const DEEPEST: usize = 128;

/// JSON that keeps the order of members and the exact text of numbers.
#[derive(Debug, Clone, Serialize)]
#[serde(untagged)]
pub(super) enum Json<'a> {
    Object(IndexMap<String, Json<'a>>),
    List(Vec<Json<'a>>),
    Scalar(&'a RawValue),
}

impl<'a> Json<'a> {
    pub(super) fn parse(text: &'a [u8]) -> Result<Self, BadValue> {
        let raw = serde_json::from_slice(text);
        raw.and_then(|raw| Self::from_raw(raw, 0))
            .map_err(BadValue::new)
    }

    fn from_raw(raw: &'a RawValue, depth: usize) -> serde_json::Result<Self> {
        let child = |raw| Self::from_raw(raw, depth + 1);
        Ok(match raw.get().bytes().next().filter(|_| depth < DEEPEST) {
            Some(b'{') => {
                let members: IndexMap<String, &RawValue> = serde_json::from_str(raw.get())?;
                let members = members
                    .into_iter()
                    .map(|(name, raw)| Ok((name, child(raw)?)));
                Self::Object(members.collect::<serde_json::Result<_>>()?)
            }
            Some(b'[') => {
                let elements: Vec<&RawValue> = serde_json::from_str(raw.get())?;
                Self::List(elements.into_iter().map(child).collect::<Result<_, _>>()?)
            }
            _ => Self::Scalar(raw),
        })
    }

    pub(super) fn to_text(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("it was parsed from JSON")
    }

    /// A hash that ignores the order of members and elements, which a `HashMap` or a `HashSet` does not keep.
    pub(super) fn hash(&self) -> u64 {
        match self {
            Self::Object(members) => {
                let each = members
                    .iter()
                    .map(|(name, value)| hash_of((name, value.hash())));
                hash_of(('{', each.fold(0, u64::wrapping_add)))
            }
            Self::List(elements) => hash_of((
                '[',
                elements.iter().map(Self::hash).fold(0, u64::wrapping_add),
            )),
            Self::Scalar(raw) => hash_of(raw.get()),
        }
    }

    /// Calls `visit` with each member's path, name and value, and goes inside those for which it gives
    /// true. A path is a hash of the names that lead to the member, so all of a list's elements have the same.
    pub(super) fn each_member<'s>(
        &'s self,
        path: u64,
        visit: &mut impl FnMut(u64, &'s str, &'s Self) -> bool,
    ) {
        match self {
            Self::Object(members) => {
                for (name, value) in members {
                    let path = hash_of((path, name));
                    if visit(path, name, value) {
                        value.each_member(path, visit);
                    }
                }
            }
            Self::List(elements) => elements
                .iter()
                .for_each(|value| value.each_member(path, visit)),
            Self::Scalar(_) => {}
        }
    }

    /// Whether it is `null`, `[]` or `{}`, which a type that knows the member may well not write.
    pub(super) fn is_empty(&self) -> bool {
        match self {
            Self::Object(members) => members.is_empty(),
            Self::List(elements) => elements.is_empty(),
            Self::Scalar(raw) => raw.get() == "null",
        }
    }

    /// Whether the two have the same scalars wherever both have one, outside lists.
    pub(super) fn agrees_with(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Object(ours), Self::Object(theirs)) => ours.iter().all(|(name, ours)| {
                theirs
                    .get(name)
                    .is_none_or(|theirs| ours.agrees_with(theirs))
            }),
            (Self::List(_), Self::List(_)) => true,
            (Self::Scalar(ours), Self::Scalar(theirs)) => ours.get() == theirs.get(),
            _ => false,
        }
    }
}

fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
