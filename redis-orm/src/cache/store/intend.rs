//! A writer drops an entry and leaves its intent.

use super::entry_call::{EntryCall, LeaseTerms};
use super::format::{Kind, MARKS};
use crate::conn::{Request, Script, script};

script! {
    static INTEND = Script::frees("cache/store/intend.lua")
        .with(&[Kind::CONSTANTS, MARKS])
        .in_any_order();
}

/// It has no reply.
pub(crate) struct Intend<'a> {
    pub(crate) entry: EntryCall<'a>,
    pub(crate) terms: LeaseTerms,
    pub(crate) intent_ms: u64,
    /// Only the first call of a writer that will have a value to publish asks for the lease.
    pub(crate) wants_lease: bool,
}

impl Intend<'_> {
    pub(crate) fn request(self) -> Request {
        let call = self.entry.to(&INTEND);
        let call = call.arg((self.terms.lease_ms, self.terms.new_hash_ms));
        call.arg((self.intent_ms, self.wants_lease)).into_request()
    }
}
