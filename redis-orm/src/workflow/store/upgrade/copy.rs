//! Moving the keys of a scope's own partitions into the root's.

use std::collections::HashSet;

use futures_util::future::try_join_all;
use redis::Cmd;

use crate::Result;
use crate::base::key::glob;
use crate::conn::{Cursor, Request, Script, script};
use crate::workflow::store::constants::linked;
use crate::workflow::store::handle::Store;

script! {
    static IMPORT = linked(Script::tidies("workflow/store/upgrade/import.lua"));
}

/// About how many members of a key one call copies. A hash's values may be large, so fewer of those.
const PAGE: usize = 500;
const HASH_PAGE: usize = 16;

/// A field and its value, or a member and its score.
type Pair = (Vec<u8>, Vec<u8>);

/// How many keys are copied at once.
const KEYS_AT_ONCE: usize = 16;

/// Copies every key, lets workers see the copies, and only then removes the originals.
pub(super) async fn move_runs(store: &Store) -> Result<()> {
    let pattern = glob(store.catalogue().trim_end_matches('}')) + ":*";
    let mut copied = HashSet::new();
    // A scan misses the keys of a slot that moves meanwhile, so on a cluster the last one must find nothing new.
    while copy_new_keys(store, &pattern, &mut copied).await? && store.redis().is_cluster() {}
    store
        .run::<()>(store.on_partition(&IMPORT, store.partition_of(0)))
        .await?;
    for keys in Vec::from_iter(copied).chunks(PAGE) {
        let unlinks = Vec::from_iter(keys.iter().map(|key| Request::write(Cmd::unlink(key))));
        for reply in store.redis().send_all(unlinks).await {
            reply?;
        }
    }
    Ok(())
}

/// Copies the keys that match and are not yet `copied`, and says whether there were any.
async fn copy_new_keys(store: &Store, pattern: &str, copied: &mut HashSet<String>) -> Result<bool> {
    let (before, mut scan) = (copied.len(), store.redis().scan(pattern.to_owned()));
    while let Some(mut keys) = scan.next_page().await? {
        keys.retain(|key| copied.insert(key.clone()));
        for keys in keys.chunks(KEYS_AT_ONCE) {
            try_join_all(keys.iter().map(|key| copy(store, key))).await?;
        }
    }
    Ok(copied.len() > before)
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
