//! A load or a write ends with nothing to store. An invalidation is such a write.

use super::entry_call::{EntryCall, Role};
use super::format::{Kind, LIST_FIELDS};
use crate::conn::{Request, Script, script};

script! {
    static RELEASE = Script::frees("cache/store/release.lua")
        .with(&[Kind::CONSTANTS, LIST_FIELDS])
        .in_any_order();
}

/// It has no reply.
pub(crate) struct Release<'a> {
    pub(crate) entry: EntryCall<'a>,
    pub(crate) role: Role,
}

impl Release<'_> {
    pub(crate) fn request(self) -> Request {
        self.entry
            .to(&RELEASE)
            .arg(self.role == Role::Writer)
            .into_request()
    }
}
