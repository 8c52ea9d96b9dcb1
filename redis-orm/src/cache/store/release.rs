//! A load or a write ends with nothing to store. An invalidation is such a write.

use super::entry_call::{EntryCall, Role};
use super::format::{Kind, MARKS};
use crate::conn::{Request, Script, script};

script! {
    static RELEASE = Script::frees("cache/store/release.lua")
        .with(&[Kind::CONSTANTS, MARKS])
        .in_any_order();
}

/// It has no reply.
pub(crate) struct Release<'a> {
    pub(crate) entry: EntryCall<'a>,
    pub(crate) role: Role,
    /// If set, a value that the reader's lease kept stays, and nobody loads it again for this long.
    pub(crate) pause_ms: Option<u64>,
}

impl Release<'_> {
    pub(crate) fn request(self) -> Request {
        self.entry
            .to(&RELEASE)
            .arg(self.role == Role::Writer)
            .arg(self.pause_ms)
            .into_request()
    }
}
