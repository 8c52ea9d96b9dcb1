//! The loader of a long list stores a part of it, which is not served until the list is published.

use super::entry_call::EntryCall;
use super::format::{Kind, MARKS};
use crate::Result;
use crate::conn::{Script, script};

script! {
    static STAGE = Script::writes("cache/store/stage.lua").with(&[Kind::CONSTANTS, MARKS]).in_any_order();
}

/// The most elements that one script stores.
const MOST_ELEMENTS: usize = 1000;

/// About the most bytes that one script stores.
const MOST_BYTES: usize = 512 << 10;

/// How many of these elements, from the first, one script may store.
pub(crate) fn fitting(elements: &[(String, Vec<u8>)]) -> usize {
    let mut bytes = 0;
    let fits = |(_, element): &&(String, Vec<u8>)| {
        let has_room = bytes < MOST_BYTES;
        bytes += element.len();
        has_room
    };
    elements.iter().take(MOST_ELEMENTS).take_while(fits).count()
}

pub(crate) struct Stage<'a> {
    pub(crate) entry: EntryCall<'a>,
    pub(crate) lease_ms: u64,
    pub(crate) ttl_ms: u64,
    pub(crate) elements: &'a [(String, Vec<u8>)],
}

pub(crate) enum Staged {
    Stored,
    LeaseLost,
}

impl Stage<'_> {
    pub(crate) async fn send(self) -> Result<Staged> {
        let call = self.entry.to(&STAGE).arg((self.lease_ms, self.ttl_ms));
        let request = call.arg(self.elements).into_request().impatient();
        Ok(match self.entry.redis.send(request).await? {
            true => Staged::Stored,
            false => Staged::LeaseLost,
        })
    }
}
