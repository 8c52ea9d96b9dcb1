//! The holder of a lease stores its value.

use super::entry_call::{EntryCall, Role};
use super::format::{Encoded, Kind, MARKS};
use crate::conn::{Request, Script, script};

script! {
    static PUBLISH = Script::writes("cache/store/publish.lua")
        .with(&[Kind::CONSTANTS, MARKS])
        .in_any_order();
}

/// It has no reply: a caller that has lost the lease has nothing more to do.
pub(crate) struct Publish<'a> {
    pub(crate) entry: EntryCall<'a>,
    pub(crate) role: Role,
    pub(crate) value: &'a Encoded,
    /// For a list, the elements that have not been [staged](super::stage).
    pub(crate) elements: &'a [(String, Vec<u8>)],
}

impl Publish<'_> {
    pub(crate) fn request(self) -> Request {
        let call = self.entry.to(&PUBLISH).arg(self.role == Role::Writer);
        let call = call.arg(&self.value.content);
        let call = call.arg(self.value.ttl_ms);
        let call = match &self.value.absence {
            Some(absence) => call.arg(absence.list_ttl_ms).arg(&absence.versions),
            None => call.arg(("", "")),
        };
        call.arg(self.elements).into_request()
    }
}
