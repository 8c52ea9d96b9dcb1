//! A reader or a writer learns a tag's version, before it calls the origin.

use std::time::Duration;

use super::address::Address;
use super::entry_call::EntryCall;
use super::format::{Kind, MARKS};
use crate::base::millis::millis;
use crate::base::token;
use crate::conn::{Redis, Request, Script, script};

script! {
    static PIN = Script::writes("cache/store/pin.lua").with(&[Kind::CONSTANTS, MARKS]).in_any_order();
}

/// Its reply is the version, or nil while a write that the tag stands for is under way.
pub(crate) struct Pin<'a> {
    pub(crate) tag: &'a Address,
    /// For how long the version is needed.
    pub(crate) lifetime: Duration,
}

impl Pin<'_> {
    pub(crate) fn request(self, redis: &Redis) -> Request {
        let tag = EntryCall {
            redis,
            address: self.tag,
            token: &token::random(),
        };
        let call = tag.to(&PIN).arg(millis(self.lifetime));
        call.into_request().impatient()
    }
}
