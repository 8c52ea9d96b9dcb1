//! Removing what caches keep in a scope, while readers and writers go on.

use std::time::Duration;

use redis::Cmd;

use super::near::forget_keys;
use super::slot::{KeyKind, retired_counter};
use crate::base::millis::millis;
use crate::conn::{Request, Script, parse, script};
use crate::{Db, Result};

static RETIRE: Script = script!(Frees, "../lua/retire.lua");

/// How long after a scope is cleared `next_id` still continues from the ids that it gave before.
const RETIREMENT: Duration = Duration::from_secs(3600);

/// Removes those of a scope's `keys` that belong to caches, ignores the others, and says how many
/// it removed.
///
/// A load or a write in flight loses its lease, and so stores nothing. Intents are left to expire:
/// without its intent, a writer that died after its commit would leave an old value. So the caller
/// must not remove what this leaves. A counter of `next_id` moves out of the scope and expires
/// there, since a caller may hold an id that the origin does not have yet.
#[allow(dead_code, reason = "`Db::clear` is about to call it")]
pub(crate) async fn clear_keys(db: &Db, keys: &[String]) -> Result<usize> {
    let redis = db.redis();
    let remove = |key: &String| match KeyKind::of(key)? {
        KeyKind::Entry | KeyKind::Directory => Some(Request::write(Cmd::unlink(key))),
        KeyKind::Counter => {
            let call = redis.script(&RETIRE, [key, &retired_counter(key)]);
            Some(call.arg(millis(RETIREMENT)).into_request())
        }
        KeyKind::Intents => None,
    };
    let requests: Vec<_> = keys.iter().filter_map(remove).collect();
    let replies = redis.send_all(requests).await;
    forget_keys(db, keys);
    replies
        .into_iter()
        .map(|reply| parse::<usize>(reply?))
        .sum()
}
