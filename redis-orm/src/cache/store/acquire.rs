//! A reader that missed asks for the lease.

use redis::Value;

use super::entry_call::{EntryCall, LeaseTerms};
use super::format::IDENTITY;
use super::format::{Kind, MARKS};
use crate::Result;
use crate::base::lua::Constant;
use crate::conn::{Request, Script, parse, script};

const BARRED: i64 = 0;
const GRANTED: i64 = 1;
const FAILING: i64 = 2;
const REPLIES: &[Constant] = &[
    Constant::number("BARRED", BARRED as u64),
    Constant::number("GRANTED", GRANTED as u64),
    Constant::number("FAILING", FAILING as u64),
];

script! {
    static ACQUIRE = Script::writes("cache/store/acquire.lua")
        .with(&[Kind::CONSTANTS, MARKS, REPLIES])
        .in_any_order();
}

/// Something stored that a reader wants to replace. The lease is granted only if it is still there.
pub(crate) struct Seen {
    field: String,
    bytes: Vec<u8>,
    is_kept: bool,
}

impl Seen {
    /// What the reader could not use. The lease takes its place.
    pub(crate) fn unusable(field: &str, bytes: Vec<u8>) -> Self {
        Self {
            field: field.to_owned(),
            bytes,
            is_kept: false,
        }
    }

    /// A string's value, under conditions, that the lease keeps for other readers.
    pub(crate) fn to_keep(value: &[u8]) -> Self {
        Self {
            field: String::new(),
            bytes: value[..IDENTITY].to_vec(),
            is_kept: true,
        }
    }
}

pub(crate) struct Acquire<'a> {
    pub(crate) entry: EntryCall<'a>,
    pub(crate) terms: LeaseTerms,
    pub(crate) seen: Option<&'a Seen>,
}

impl Acquire<'_> {
    pub(crate) fn request(self) -> Request {
        let seen = (self.seen).map(|seen| (&seen.field, &seen.bytes, seen.is_kept));
        let call = self.entry.to(&ACQUIRE);
        let call = call.arg((self.terms.lease_ms, self.terms.new_hash_ms));
        call.arg(seen).into_request().impatient()
    }
}

pub(crate) enum Acquired {
    Granted,
    /// A write is under way.
    Barred,
    /// The last load of the value that the reader saw failed, and the next is not this reader's to make.
    Failing,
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
            Value::Int(FAILING) => Self::Failing,
            Value::BulkString(bytes) => Self::Stored(bytes),
            holder => Self::Held(parse::<(String,)>(holder)?.0),
        })
    }
}
