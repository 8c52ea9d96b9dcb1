//! The bytes of an entry: the format's version, a kind, the shape of the type, and the row.

use crate::base::lua::{Constant, codes};

/// The field that holds a list's lease, or the mark that it is complete. No element's name has braces.
pub(crate) const LIST: &str = "{list}";

/// The field that holds a number at or above every id in a complete list.
pub(crate) const TOP: &str = "{top}";

/// The bytes before a row: two for the kind, and four for the shape.
pub(crate) const HEADER: usize = 6;

/// The two fields of a list's hash that are not elements, for scripts.
pub(super) const LIST_FIELDS: &[Constant] =
    &[Constant::text("LIST", LIST), Constant::text("TOP", TOP)];

codes! {
    /// What stored bytes are. Each code starts with the format's version.
    pub(crate) enum Kind {
        Row as ROW = "1v",
        Absent as ABSENT = "1a",
        /// The mark of a complete list.
        Complete as COMPLETE = "1c",
        Lease as LEASE = "1l",
        /// An element of a complete list that must be loaded again.
        Hole as HOLE = "1h",
    }
}

impl Kind {
    /// The kind of `bytes`, and what follows their header.
    pub(crate) fn of(bytes: &[u8]) -> Option<(Self, &[u8])> {
        let kind = Self::from_code(bytes.get(..2)?)?;
        Some((kind, bytes.get(HEADER..).unwrap_or_default()))
    }

    /// How an entry of this kind starts, for a type of this shape.
    pub(crate) fn header(self, shape: u32) -> [u8; HEADER] {
        let (code, [a, b, c, d]) = (self.code().as_bytes(), shape.to_be_bytes());
        [code[0], code[1], a, b, c, d]
    }
}

/// An entry, ready to store.
pub(crate) struct Encoded {
    pub(crate) content: Vec<u8>,
    pub(crate) ttl_ms: u64,
    /// For a list, the other fields of its hash.
    pub(crate) elements: Vec<(String, Vec<u8>)>,
}
