//! Entries as bytes: the format's version, a kind, the type's shape, and named MessagePack.

use std::any::Any;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Engine;
use crate::base::error::{BoxError, Cause};
use crate::base::fidelity::{Equality, Likeness};
use crate::{Error, Result};

const FORMAT: u8 = b'1';
const HEADER: usize = 6;

/// The most bytes in one encoded row. A script that stores more holds the server for too long.
const LARGEST_VALUE: usize = 2 << 20;

/// A row of the cache's own type.
pub(crate) type Shared = Arc<dyn Any + Send + Sync>;

/// Both halves of serde as one bound, so that a type with neither is reported once.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be stored in a cache",
    label = "cached rows are stored through serde",
    note = "add `#[derive(serde::Serialize, serde::Deserialize)]`"
)]
pub trait Storable: Serialize + DeserializeOwned {}

#[diagnostic::do_not_recommend]
impl<T: Serialize + DeserializeOwned> Storable for T {}

/// What the origin has in a slot.
#[derive(Clone)]
pub(crate) enum Content {
    Absent,
    Row(Shared),
    /// Rows with their fields, in any order.
    List(Arc<[(String, Shared)]>),
}

impl Content {
    pub(crate) fn from_row<V: Send + Sync + 'static>(row: Option<V>) -> Self {
        row.map_or(Self::Absent, |row| Self::Row(Arc::new(row)))
    }

    pub(crate) fn into_row<V: Send + Sync + 'static>(self) -> Option<Arc<V>> {
        match self {
            Self::Row(row) => row.downcast().ok(),
            Self::Absent | Self::List(_) => None,
        }
    }

    pub(crate) fn elements(&self) -> &[(String, Shared)] {
        match self {
            Self::List(elements) => elements,
            Self::Absent | Self::Row(_) => &[],
        }
    }
}

/// What stored bytes are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Kind {
    Row = b'v',
    Absent = b'a',
    /// The mark of a complete list.
    Complete = b'c',
    Lease = b'l',
    /// An element of a complete list that must be loaded again.
    Hole = b'h',
}

impl Kind {
    /// The kind of `bytes`, and what follows their header.
    pub(crate) fn of(bytes: &[u8]) -> Option<(Self, &[u8])> {
        let [FORMAT, kind, ..] = bytes else {
            return None;
        };
        let kinds = [
            Self::Row,
            Self::Absent,
            Self::Complete,
            Self::Lease,
            Self::Hole,
        ];
        let kind = kinds.into_iter().find(|known| *known as u8 == *kind)?;
        Some((kind, bytes.get(HEADER..).unwrap_or_default()))
    }
}

/// The serde of one type, with the type erased.
#[derive(Debug, Clone, Copy)]
pub struct Codec {
    /// Appends a row, and says whether it would read back the same.
    encode: fn(&Shared, &mut Vec<u8>) -> Result<bool, BoxError>,
    decode: fn(&[u8]) -> Option<Shared>,
}

impl Codec {
    /// The codec of `V`.
    pub const fn of<V: Storable + Send + Sync + 'static>() -> Self {
        Self {
            encode: |row, out| {
                let row: &V = row.downcast_ref().expect("a cache holds one type");
                row.serialize(
                    &mut rmp_serde::Serializer::new(&mut *out)
                        .with_struct_map()
                        .with_human_readable(),
                )?;
                Ok(decode::<V>(&out[HEADER..])
                    .is_some_and(|copy| Equality::UNKNOWN.compare(row, &copy) != Likeness::Changed))
            },
            decode: |bytes| Some(Arc::new(decode::<V>(bytes)?)),
        }
    }
}

fn decode<V: DeserializeOwned>(bytes: &[u8]) -> Option<V> {
    V::deserialize(&mut rmp_serde::Deserializer::from_read_ref(bytes).with_human_readable()).ok()
}

impl Engine {
    pub(super) fn header(&self, kind: Kind) -> [u8; HEADER] {
        let [a, b, c, d] = self.schema.shape.to_be_bytes();
        [FORMAT, kind as u8, a, b, c, d]
    }

    /// A row or an absence, if `bytes` are one that was stored for this type's shape.
    pub(super) fn decode(&self, bytes: &[u8]) -> Option<Content> {
        match bytes.strip_prefix(&self.header(Kind::Row)) {
            Some(row) => (self.codec.decode)(row).map(Content::Row),
            None => (bytes == self.header(Kind::Absent)).then_some(Content::Absent),
        }
    }

    /// A row's bytes, or `None` if they are too many or a hit on them would differ from it.
    pub(super) fn encode(
        &self,
        row: &Shared,
        label: impl Fn() -> String,
    ) -> Result<Option<Vec<u8>>> {
        let mut bytes = Vec::with_capacity(256);
        bytes.extend(self.header(Kind::Row));
        let faithful = (self.codec.encode)(row, &mut bytes).map_err(|source| Error::Encode {
            model: self.name().to_owned(),
            id: label(),
            field: None,
            source: Cause::new(source),
        })?;
        let reason = if bytes.len() - HEADER > LARGEST_VALUE {
            "this value is over 2 MiB"
        } else if !faithful {
            "serde would read this value back changed"
        } else {
            return Ok(Some(bytes));
        };
        self.counters.errors.add();
        tracing::warn!(cache = self.name(), key = ?label(), "not cached: {reason}");
        Ok(None)
    }
}
