//! The bytes of an entry: the format's version, a kind, the shape of the type, and the row.

use crate::base::lua::{Constant, codes};
use crate::base::token;

/// The field that holds a list's lease, or the mark that it is complete. No element's name has braces.
pub(crate) const LIST: &str = "{list}";

/// The field that holds a number at or above every id in a complete list.
pub(crate) const TOP: &str = "{top}";

/// The bytes before a row: two for the kind, and four for the shape.
pub(crate) const HEADER: usize = 6;

/// The most bytes in one encoded row. A script that stores more holds the server for too long.
pub(crate) const LARGEST_ROW: usize = 2 << 20;

/// What comes between a lease and the value that it keeps, before and after a load of that value has failed.
const KEEPING: [&str; 2] = [":", "!"];

/// The parts of the format that scripts need, beside the kinds.
pub(super) const MARKS: &[Constant] = &[
    Constant::text("LIST", LIST),
    Constant::text("TOP", TOP),
    Constant::number("HEADER_SIZE", HEADER as u64),
    Constant::number("IDENTITY_SIZE", IDENTITY as u64),
    Constant::text("KEEPING", KEEPING[0]),
    Constant::text("KEEPING_AFTER_FAILURE", KEEPING[1]),
];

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
        /// A row or an absence under [conditions](super::conditions).
        Conditional as CONDITIONAL = "1x",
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

/// The value that `content` keeps if it is a lease that keeps one, and otherwise `content`.
pub(crate) fn without_lease(content: &[u8]) -> &[u8] {
    let kept = || {
        let lease = content.strip_prefix(Kind::Lease.code().as_bytes())?;
        let deadline = lease.get(token::LEN..)?;
        let rest = &deadline[deadline.iter().position(|byte| !byte.is_ascii_digit())?..];
        KEEPING
            .iter()
            .find_map(|mark| rest.strip_prefix(mark.as_bytes()))
    };
    kept().unwrap_or(content)
}

/// An entry, ready to store.
pub(crate) struct Encoded {
    pub(crate) content: Vec<u8>,
    /// Set if it says that the origin has no such row.
    pub(crate) absence: Option<Absence>,
    pub(crate) ttl_ms: u64,
    /// For a list, the other fields of its hash.
    pub(crate) elements: Vec<(String, Vec<u8>)>,
}

/// What is needed to make an absence part of a list.
pub(crate) struct Absence {
    /// The versions under which the row was found missing.
    pub(crate) versions: Vec<u8>,
    /// How long it may last there, whatever `missing_ttl` is.
    pub(crate) list_ttl_ms: u64,
}

/// The bytes that tell one load's entry from any other: the kind and the load's token.
pub(crate) const IDENTITY: usize = 2 + token::LEN;
