//! Following a table from outside it, so that what was computed from its records is known to be out of date.
//!
//! While someone follows a shard, it has a *version*: a random token in a key of its own. The first
//! change to the shard removes that key, and the key expires with the first of the shard's records.
//! A table's scripts do their part through `lib/watched.lua`.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::near::Tracking;
use crate::Db;
use crate::base::lua::Constant;
use crate::base::millis::millis;
use crate::base::token;
use crate::conn::{Redis, Request, Script, script};

/// What follows a shard's stem in the key of its version.
const VERSION: &str = "version";

/// [`VERSION`], for `lib/watched.lua`.
pub(crate) const VERSION_KEY: Constant = Constant::text("VERSION_KEY", VERSION);

/// The field of a shard's schema key that says that it may have a version.
pub(crate) const WATCHED: Constant = Constant::text("WATCHED", "watched");

script! {
    static WATCH = Script::writes("common/watch.lua").with(&[&[WATCHED]]).in_any_order();
}

/// A type whose table a cache can follow. Every [`Model`](crate::Model) is one.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a model, so a cache cannot follow it",
    label = "has no table",
    note = "`reads` names `#[model]` types; for data that is kept elsewhere, use `tags`"
)]
pub trait Watchable {
    /// The shards of its table in this scope.
    #[doc(hidden)]
    fn __shards(db: &Db) -> Vec<WatchedShard>;
}

/// The keys of one shard that a follower uses.
#[derive(Debug, Clone)]
pub struct WatchedShard {
    pub(crate) version: String,
    /// The hash that each of the shard's scripts reads first. It is missing while the shard is empty.
    schema: String,
    /// The sorted set of its records' deadlines.
    deadlines: String,
}

impl WatchedShard {
    /// The shard whose keys start with `stem`, given what follows that in two of them.
    pub(crate) fn new(stem: &str, schema: &str, deadlines: &str) -> Self {
        Self {
            version: [stem, VERSION].concat(),
            schema: [stem, schema].concat(),
            deadlines: [stem, deadlines].concat(),
        }
    }

    /// Asks for the shard's version, which is then kept for at least `lifetime` unless the shard changes.
    pub(crate) fn pin(&self, redis: &Redis, lifetime: Duration) -> Request {
        let call = redis.script(&WATCH, [&self.version, &self.schema, &self.deadlines]);
        let call = call.arg((token::random(), millis(lifetime)));
        call.into_request().impatient()
    }
}

/// The followers of tables in this process, which may keep what they computed in memory.
#[derive(Clone)]
pub(crate) struct Followers(Arc<Tracking>);

impl Followers {
    pub(crate) fn of(db: &Db) -> Self {
        Self(db.state())
    }

    /// Call it after a write to the shard whose keys start with `stem`, so that this process sees
    /// the write without waiting for the server's invalidation.
    pub(crate) fn note_write(&self, stem: &str) {
        if self.0.has_started() {
            self.0.forget([&*[stem, VERSION].concat()]);
        }
    }
}

impl fmt::Debug for Followers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Followers")
    }
}
