//! What must hold for an entry to be a hit, stored in front of it.
//!
//! Only caches with tags, `reads`, `refresh` or `stale_if_error` store conditions. A reader that does
//! not know them sees a miss.

use super::format::Kind;
use crate::base::token;

/// Times are given as the milliseconds that the entry's key has left, so no clock is needed to read them.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Conditions<'a> {
    /// With less than this left, the entry is due to be loaded again.
    pub(crate) due_below: u64,
    /// With less than this left, it is past its lifetime.
    pub(crate) stale_below: u64,
    /// The versions that its tags and then its tables' shards had before it was loaded, joined.
    pub(crate) versions: &'a [u8],
}

impl<'a> Conditions<'a> {
    /// `entry` under these conditions, as stored by the load that has `token`.
    pub(crate) fn around(self, entry: Vec<u8>, token: &str) -> Vec<u8> {
        if self == Self::default() {
            return entry;
        }
        let parts: [&[u8]; 7] = [
            Kind::Conditional.code().as_bytes(),
            token.as_bytes(),
            &self.due_below.to_be_bytes(),
            &self.stale_below.to_be_bytes(),
            &(self.versions.len() as u32).to_be_bytes(),
            self.versions,
            &entry,
        ];
        parts.concat()
    }

    /// The conditions of a stored value, and the entry under them.
    pub(crate) fn split(value: &'a [u8]) -> (Self, &'a [u8]) {
        let conditional = || {
            let rest = value.strip_prefix(Kind::Conditional.code().as_bytes())?;
            let (due_below, rest) = rest.get(token::LEN..)?.split_first_chunk()?;
            let (stale_below, rest) = rest.split_first_chunk()?;
            let (length, rest) = rest.split_first_chunk()?;
            let (versions, entry) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
            let conditions = Self {
                due_below: u64::from_be_bytes(*due_below),
                stale_below: u64::from_be_bytes(*stale_below),
                versions,
            };
            Some((conditions, entry))
        };
        conditional().unwrap_or((Self::default(), value))
    }
}
