//! A reader that is still loading keeps its lease.

use super::entry_call::EntryCall;
use super::format::{Kind, MARKS};
use crate::conn::{Request, Script, script};

script! {
    static RENEW = Script::frees("cache/store/renew.lua").with(&[Kind::CONSTANTS, MARKS]).in_any_order();
}

/// It has no reply.
pub(crate) struct Renew<'a> {
    pub(crate) entry: EntryCall<'a>,
    pub(crate) lease_ms: u64,
}

impl Renew<'_> {
    pub(crate) fn request(self) -> Request {
        self.entry
            .to(&RENEW)
            .arg(self.lease_ms)
            .into_request()
            .impatient()
    }
}
