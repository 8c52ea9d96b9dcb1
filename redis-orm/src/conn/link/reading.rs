//! Asking a server about itself, and refusing the writes that it cannot take safely.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use redis::aio::MultiplexedConnection;
use redis::{InfoDict, RedisResult, Value};

use super::deadline::ServerClock;
use super::dial::{unavailable, unusable};
use super::info::ServerInfo;
use crate::conn::config::Config;
use crate::conn::request::Terms;
use crate::{Error, Result};

/// How long a server's eviction policy and clock are believed before they are read again.
const LIFETIME: Duration = Duration::from_secs(60);

/// The replies to `HELLO`, `INFO` and `TIME`. A hosted server or an ACL rule may refuse the last two.
pub(super) type Replies = (
    HashMap<String, Value>,
    RedisResult<InfoDict>,
    RedisResult<(u64, u64)>,
);

/// What a server said about itself.
pub(super) struct Reading {
    taken: Instant,
    pub(super) info: ServerInfo,
    /// Names the server's process.
    pub(super) run_id: Option<String>,
    /// An error if the user may not call `TIME`, and so may not write.
    pub(super) clock: Result<ServerClock>,
}

impl Reading {
    pub(super) async fn ask(mut connection: MultiplexedConnection) -> RedisResult<Replies> {
        let mut questions = redis::pipe();
        questions
            .cmd("HELLO")
            .cmd("INFO")
            .cmd("TIME")
            .ignore_errors();
        questions.query_async(&mut connection).await
    }

    pub(super) fn new(
        address: &str,
        config: &Config,
        replies: RedisResult<Replies>,
    ) -> Result<Self> {
        let (hello, info, time) = replies.map_err(|error| unusable(address, config, error))?;
        let info = match info {
            Err(error) if matches!(error.code(), Some("NOPERM" | "ERR")) => InfoDict::new(""),
            info => info.map_err(|error| unusable(address, config, error))?,
        };
        let clock = time.map(|(seconds, micros)| ServerClock::new(seconds * 1000 + micros / 1000));
        Ok(Self {
            taken: Instant::now(),
            info: ServerInfo::new(address, &hello, &info, config.eviction_policy.as_deref())?,
            run_id: info.get("run_id"),
            clock: clock.map_err(|error| match error.code() {
                Some("NOPERM" | "ERR") => Error::config(format!(
                    "Redis at {address} does not let this user call `TIME`, which writes need; \
                     add `+time` to the user's ACL rule"
                )),
                _ => unavailable(address, error),
            }),
        })
    }

    /// Whether it is recent, and allows a write with these terms.
    pub(super) fn allows(&self, terms: Terms) -> bool {
        self.taken.elapsed() < LIFETIME && self.check(terms).is_ok()
    }

    /// Refuses a write that the server may evict, or that needs a deadline where the clock cannot be read.
    pub(super) fn check(&self, terms: Terms) -> Result<()> {
        if terms
            .stores
            .is_some_and(|lifetime| self.info.eviction.may_drop(lifetime))
        {
            return Err(Error::Evictable {
                server: self.info.address.clone(),
                policy: self.info.eviction_policy.clone(),
            });
        }
        match &self.clock {
            Err(error) if terms.ordered => Err(error.clone()),
            _ => Ok(()),
        }
    }
}
