//! Moving the keys of a scope's own partitions into the root's.

use futures_util::future::try_join_all;
use redis::Cmd;

use crate::Result;
use crate::base::key::glob;
use crate::conn::{Request, Script, script};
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
    let mut scan = store.redis().scan(pattern.clone());
    while let Some(keys) = scan.next_page().await? {
        for keys in keys.chunks(KEYS_AT_ONCE) {
            try_join_all(keys.iter().map(|key| copy(store, key))).await?;
        }
    }
    store
        .run::<()>(store.on_partition(&IMPORT, store.partition_of(0)))
        .await?;
    store.redis().scan(pattern).unlink_all().await.map(drop)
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
    // The partitions' lanes are joined into one, where an entry that comes twice does no harm.
    let is_lane = name.starts_with(":lane:");
    for from in (0..).step_by(PAGE) {
        let read = Cmd::lrange(key, from as isize, (from + PAGE - 1) as isize);
        let page: Vec<Vec<u8>> = store.redis().send(Request::read(read)).await?;
        if page.is_empty() {
            break;
        }
        let length = if is_lane {
            String::new()
        } else {
            from.to_string()
        };
        import(store, (name, "RPUSH", &length), &page).await?;
    }
    Ok(())
}

async fn copy_pairs(
    store: &Store,
    key: &str,
    name: &str,
    (scan, write, size): (&str, &str, usize),
) -> Result<()> {
    let mut cursor = 0;
    loop {
        let read = redis::cmd(scan).arg((key, cursor, "COUNT", size)).take();
        let (next, page): (u64, Vec<Pair>) = store.redis().send(Request::read(read)).await?;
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
        cursor = next;
        if cursor == 0 {
            return Ok(());
        }
    }
}

async fn import(store: &Store, command: (&str, &str, &str), page: &[Vec<u8>]) -> Result<()> {
    let call = store.on_partition(&IMPORT, store.partition_of(0));
    store.run_durably(call.arg(command).arg(page)).await
}
