//! The holder of a lease stores its value.

use super::entry_call::{EntryCall, Role};
use super::format::{Kind, LIST_FIELDS};
use crate::conn::{Request, Script, script};

script! {
    static PUBLISH = Script::writes("cache/store/publish.lua")
        .with(&[Kind::CONSTANTS, LIST_FIELDS])
        .in_any_order();
}

/// It has no reply: a caller that has lost the lease has nothing more to do.
pub(crate) struct Publish<'a> {
    pub(crate) entry: EntryCall<'a>,
    pub(crate) role: Role,
    pub(crate) content: &'a [u8],
    pub(crate) ttl_ms: u64,
    /// For a list, the elements that have not been [staged](super::stage).
    pub(crate) elements: &'a [(String, Vec<u8>)],
}

impl Publish<'_> {
    pub(crate) fn request(self) -> Request {
        let call = self.entry.to(&PUBLISH).arg(self.role == Role::Writer);
        let call = call.arg(self.content).arg(self.ttl_ms);
        call.arg(self.elements).into_request()
    }
}
