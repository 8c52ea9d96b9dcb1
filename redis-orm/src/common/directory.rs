//! A directory: the names of a scope's tables or caches, so that tools can list them without a scan.
//!
//! It is a sorted set, in which a name's score is the time until which it is listed.

use std::time::Duration;

use redis::Cmd;

use crate::Result;
use crate::base::millis::millis;
use crate::conn::{Redis, Request, Script, script};

script! {
    static KEEP = Script::tidies("common/directory.lua");
}

/// The directory at a key. A script can keep one too, by including `common/lib/directory.lua`.
#[derive(Debug, Clone)]
pub(crate) struct Directory(pub(crate) String);

impl Directory {
    /// The names as they were given, sorted. Some may have outlasted what they name.
    pub(crate) async fn names(&self, redis: &Redis) -> Result<Vec<String>> {
        let read = Request::read(Cmd::zrange(&self.0, 0, -1));
        let mut names: Vec<String> = redis.send(read).await?;
        names.sort();
        Ok(names)
    }

    /// Lists `name` for at least `time`, or for ever.
    pub(crate) fn keep(&self, redis: &Redis, name: &str, time: Option<Duration>) -> Request {
        let call = redis.script(&KEEP, [&self.0]);
        call.arg(name).arg(time.map(millis)).into_request()
    }
}
