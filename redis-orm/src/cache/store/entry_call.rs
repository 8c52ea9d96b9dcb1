//! What every script on one entry is given. `lib/entry.lua` is its other half.

use super::address::Address;
use crate::conn::{Redis, Script, ScriptCall};

/// A caller at work on one entry.
#[derive(Clone, Copy)]
pub(crate) struct EntryCall<'a> {
    pub(crate) redis: &'a Redis,
    pub(crate) address: &'a Address,
    /// Names the caller's leases and intents.
    pub(crate) token: &'a str,
}

impl<'a> EntryCall<'a> {
    /// A call with the entry's keys, and the field and the token as its first two arguments.
    pub(super) fn to(self, script: &'static Script) -> ScriptCall<'a> {
        let call = self.redis.script(script, self.address.script_keys());
        call.arg(self.address.field().unwrap_or_default())
            .arg(self.token)
    }
}

/// How long a lease lasts, and what holds it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct LeaseTerms {
    pub(crate) lease_ms: u64,
    /// The lifetime of a list's hash that is made for the lease. Its first value shortens that.
    pub(crate) new_hash_ms: u64,
}

/// Who is at work on an entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Reader,
    /// A writer has an intent to remove, and drops the entry even if it has lost the lease.
    Writer,
}
