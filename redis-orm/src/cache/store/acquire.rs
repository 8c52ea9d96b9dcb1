//! A reader that missed asks for the lease.

use redis::Value;

use super::entry_call::{EntryCall, LeaseTerms};
use super::format::{Kind, LIST_FIELDS};
use crate::Result;
use crate::base::lua::Constant;
use crate::conn::{Request, Script, parse, script};

const BARRED: i64 = 0;
const GRANTED: i64 = 1;
const REPLIES: &[Constant] = &[
    Constant::number("BARRED", BARRED as u64),
    Constant::number("GRANTED", GRANTED as u64),
];

script! {
    static ACQUIRE = Script::writes("cache/store/acquire.lua")
        .with(&[Kind::CONSTANTS, LIST_FIELDS, REPLIES])
        .in_any_order();
}

/// Something stored that a reader could not use. The lease replaces it only if it is still there.
pub(crate) struct Unusable {
    pub(crate) field: String,
    pub(crate) bytes: Vec<u8>,
}

pub(crate) struct Acquire<'a> {
    pub(crate) entry: EntryCall<'a>,
    pub(crate) terms: LeaseTerms,
    pub(crate) unusable: Option<&'a Unusable>,
}

impl Acquire<'_> {
    pub(crate) fn request(self) -> Request {
        let unusable = self.unusable.map(|found| (&found.field, &found.bytes));
        let call = self.entry.to(&ACQUIRE);
        let call = call.arg((self.terms.lease_ms, self.terms.new_hash_ms));
        call.arg(unusable).into_request().impatient()
    }
}

pub(crate) enum Acquired {
    Granted,
    /// A write is under way.
    Barred,
    /// Another reader holds the lease, with this token.
    Held(String),
    /// This has been stored since the reader looked.
    Stored(Vec<u8>),
}

impl Acquired {
    pub(crate) fn from_reply(reply: Value) -> Result<Self> {
        Ok(match reply {
            Value::Int(GRANTED) => Self::Granted,
            Value::Int(BARRED) => Self::Barred,
            Value::BulkString(bytes) => Self::Stored(bytes),
            holder => Self::Held(parse::<(String,)>(holder)?.0),
        })
    }
}
