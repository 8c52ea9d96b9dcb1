//! Counting the ids of a list.

use super::address::{Address, retired_counter};
use super::format::{Kind, MARKS};
use crate::base::lua::codes;
use crate::conn::{Lifetime, Redis, Script, script};
use crate::{Error, Result};

script! {
    static NEXT_ID = Script::writes("cache/store/next_id.lua")
        .with(&[Kind::CONSTANTS, MARKS, NoId::CONSTANTS])
        .in_any_order();
}

codes! {
    /// Why the script gave no id.
    pub(crate) enum NoId {
        /// The counter is not known to be above every id, so the caller must read the list.
        ListUnknown as LIST_UNKNOWN = "unknown",
        Exhausted as EXHAUSTED = "exhausted",
        /// The counter's key holds something other than a whole number.
        Corrupt as CORRUPT = "corrupt",
    }
}

pub(crate) struct NextId<'a> {
    pub(crate) list: &'a Address,
    /// The highest id in the list, if the caller has read it.
    pub(crate) highest: Option<u128>,
    /// Whether a server that may evict the counter is accepted.
    pub(crate) allow_eviction: bool,
}

impl NextId<'_> {
    pub(crate) async fn send(self, redis: &Redis) -> Result<Result<i64, NoId>> {
        let counter = self.list.counter();
        let keys = [self.list.key(), &counter, &retired_counter(&counter)];
        let mut call = redis
            .script(&NEXT_ID, keys)
            .arg(self.highest.map(|id| id.to_string()));
        if !self.allow_eviction {
            call = call.durable(Lifetime::Unlimited);
        }
        let reply: String = call.run().await?;
        match NoId::from_code(&reply) {
            Some(reason) => Ok(Err(reason)),
            None => reply.parse().map(Ok).map_err(Error::server),
        }
    }
}
