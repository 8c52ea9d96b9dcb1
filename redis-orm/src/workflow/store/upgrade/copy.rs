//! Moving the keys of a scope's own partitions into the root's.

use futures_util::future::try_join_all;
use redis::Cmd;

use super::old_keys;
use crate::Result;
use crate::conn::{Cursor, Request, Script, script};
use crate::workflow::store::constants::linked;
use crate::workflow::store::handle::Store;

script! {
    static IMPORT = linked(Script::tidies("workflow/store/upgrade/copy.lua"));
}

/// About how many members of a key one call copies. A hash's values may be large, so fewer of those.
const PAGE: usize = 500;
const HASH_PAGE: usize = 16;

/// A field and its value, or a member and its score.
type Pair = (Vec<u8>, Vec<u8>);

/// How many keys are copied at once.
const KEYS_AT_ONCE: usize = 16;

/// Copies every key of the partitions with these stems, lets workers see the copies, and only then removes the originals.
pub(super) async fn move_runs(store: &Store, stems: &[String]) -> Result<()> {
    let redis = store.redis();
    let found = try_join_all(stems.iter().map(|stem| old_keys::of_partition(redis, stem))).await?;
    let keys = found.concat();
    for keys in keys.chunks(KEYS_AT_ONCE) {
        try_join_all(keys.iter().map(|key| copy(store, key))).await?;
    }
    store
        .run::<()>(store.on_partition(&IMPORT, store.partition_of(0)))
        .await?;
    for keys in found.iter().flat_map(|keys| keys.chunks(PAGE)) {
        redis.send::<()>(Request::write(Cmd::unlink(keys))).await?;
    }
    Ok(())
}

async fn copy(store: &Store, key: &str) -> Result<()> {
    let name = key.split_once('}').map_or("", |(_, name)| name);
    let kind: String = store
        .redis()
        .send(Request::read(Cmd::key_type(key)))
        .await?;
    match &*kind {
        "list" => copy_list(store, key, name).await,
        "hash" => copy_pairs(store, key, name, ("HSCAN", "HSET", HASH_PAGE)).await,
        "zset" => copy_pairs(store, key, name, ("ZSCAN", "ZADD", PAGE)).await,
        _ => Ok(()),
    }
}

async fn copy_list(store: &Store, key: &str, name: &str) -> Result<()> {
    for from in (0..).step_by(PAGE) {
        let read = Cmd::lrange(key, from as isize, (from + PAGE - 1) as isize);
        let page: Vec<Vec<u8>> = store.redis().send(Request::read(read)).await?;
        if page.is_empty() {
            break;
        }
        import(store, (name, "RPUSH", &format!("{from} {key}")), &page).await?;
    }
    Ok(())
}

async fn copy_pairs(
    store: &Store,
    key: &str,
    name: &str,
    (scan, write, size): (&str, &str, usize),
) -> Result<()> {
    let mut cursor = Cursor::default();
    loop {
        let (mut page, is_last): (Vec<Pair>, bool) =
            store.redis().scan_key(scan, key, &mut cursor, size).await?;
        // A partition's own hash has a layout, and the new one has the root's.
        page.retain(|(field, _)| !name.is_empty() || field != b"layout");
        let arguments = |(member, value)| {
            if write == "ZADD" {
                [value, member]
            } else {
                [member, value]
            }
        };
        let page: Vec<_> = page.into_iter().flat_map(arguments).collect();
        for page in page.chunks(2 * PAGE) {
            import(store, (name, write, ""), page).await?;
        }
        if is_last {
            return Ok(());
        }
    }
}

async fn import(store: &Store, command: (&str, &str, &str), page: &[Vec<u8>]) -> Result<()> {
    let call = store.on_partition(&IMPORT, store.partition_of(0));
    store.run_durably(call.arg(command).arg(page)).await
}
