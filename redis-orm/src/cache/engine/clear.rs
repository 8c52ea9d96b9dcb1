//! Removing what caches keep, while readers and writers go on.
//!
//! A load or a write in flight loses its lease, and so stores nothing. Intents are left to expire:
//! without its intent, a writer that died after its commit would leave an old value.

use std::sync::atomic::Ordering::Relaxed;

use redis::Cmd;
use tracing::Instrument;

use super::state::{AllCaches, Engine};
use crate::cache::store::address::{KeyKind, Keys};
use crate::cache::store::retire::Retire;
use crate::common::near::Tracking;
use crate::conn::{Request, parse};
use crate::{Db, Result};

/// [`clear_cache`], for a handle.
pub(crate) async fn all(engine: &Engine) -> Result<usize> {
    let cleared = clear_cache(&engine.db, engine.keys()?);
    cleared.instrument(engine.write_span("clear")).await
}

/// Removes one cache's entries and lists, and says how many there were.
pub(crate) async fn clear_cache(db: &Db, keys: &Keys) -> Result<usize> {
    let cleared = db.redis().scan(keys.pattern()).unlink_all().await;
    // A copy can outlive its key, which the scan then does not find.
    db.state::<Tracking>().forget_all();
    cleared
}

/// Removes those of a scope's `keys` that belong to caches, ignores the others, and says how many
/// it removed. The caller must not remove the intents that this leaves.
///
/// A counter of `next_id` moves out of the scope and expires there, since a caller may hold an id
/// that the origin does not have yet.
pub(crate) async fn clear_keys(db: &Db, keys: &[String]) -> Result<usize> {
    let remove = |key: &String| match KeyKind::of(key)? {
        KeyKind::Entry | KeyKind::Directory => Some(Request::write(Cmd::unlink(key))),
        KeyKind::Counter => Some(Retire { counter: key }.request(db.redis())),
        KeyKind::Intents => None,
    };
    let replies = db
        .redis()
        .send_all(Vec::from_iter(keys.iter().filter_map(remove)))
        .await;
    db.state::<Tracking>()
        .forget(keys.iter().map(String::as_str));
    if keys
        .iter()
        .any(|key| KeyKind::of(key) == Some(KeyKind::Directory))
    {
        db.state::<AllCaches>()
            .directories_cleared
            .fetch_add(1, Relaxed);
    }
    replies
        .into_iter()
        .map(|reply| parse::<usize>(reply?))
        .sum()
}
