//! The names of a namespace's tables.
//!
//! In a scope the scripts keep the directory, in the step that makes or removes a table. At the root it is
//! in a slot that they may not touch, so they say what has changed and the client passes that on.

use std::collections::BTreeSet;

use redis::Cmd;

use super::keys;
use super::shards::Shards;
use crate::base::key::{Namespace, escape, unescape_text};
use crate::common::directory::Directory;
use crate::conn::{Script, script};
use crate::{Db, Result};

script! {
    static LIST = Script::tidies("model/store/directory.lua");
}

/// Starts a listing that only moves a table's end to a later time.
pub(super) const EXTENDS: &str = "+";
pub(crate) const FOR_GOOD: &str = "inf";
const GONE: &str = "0";
/// How often a name is written again because its table changed meanwhile.
const ATTEMPTS: usize = 4;

fn directory(namespace: &Namespace) -> Directory {
    Directory(keys::directory(namespace))
}

/// The name of every table, and perhaps of some that are gone.
pub(crate) async fn names(db: &Db) -> Result<BTreeSet<String>> {
    let names = directory(db.namespace()).names(db.redis()).await?;
    Ok(names.iter().map(|name| unescape_text(name)).collect())
}

/// Whether the table's scripts cannot reach the directory.
pub(crate) fn is_kept_by_client(table: &Shards) -> bool {
    !table.namespace.is_scope()
}

async fn list_until(table: &Shards, ends: &str, only_extends: bool) -> Result<()> {
    let call = table
        .redis()?
        .script(&LIST, [keys::directory(&table.namespace)]);
    call.arg((&*escape(&table.name), ends, only_extends))
        .run()
        .await
}

/// Adds a root table's name before the table is made, so that a crash cannot leave it unlisted.
pub(crate) async fn list(table: &Shards) -> Result<()> {
    match is_kept_by_client(table) {
        true => list_until(table, FOR_GOOD, true).await,
        false => Ok(()),
    }
}

/// Passes on the `listing` that a script gave. The script's work is done, whatever becomes of this.
pub(crate) async fn follow(table: &Shards, listing: &str) {
    let Some(ends) = listing.strip_prefix(EXTENDS) else {
        _ = relist(table, listing.to_owned()).await;
        return;
    };
    // Most writes with a lifetime extend it. The name is listed for a while yet, so they do not wait.
    let (table, ends) = (table.clone(), ends.to_owned());
    tokio::spawn(async move { list_until(&table, &ends, true).await });
}

/// Lists the table until `ends`, and then until whenever its schema key turns out to expire. Another
/// client may have changed the table in between, and written the directory first.
async fn relist(table: &Shards, mut ends: String) -> Result<()> {
    for _ in 0..ATTEMPTS {
        list_until(table, &ends, false).await?;
        let read = Cmd::pexpire_time(table.keys.key(0, keys::SCHEMA));
        let stored = match table.read::<i64>(read).await? {
            -1 => FOR_GOOD.to_owned(),
            millis => millis.max(0).to_string(),
        };
        if std::mem::replace(&mut ends, stored) == ends {
            break;
        }
    }
    Ok(())
}

/// Removes the name of a table that was not found, unless the table has been made since.
pub(crate) async fn unlist(db: &Db, name: &str) -> Result<()> {
    let table = Shards::new(db, name, "", 1);
    match is_kept_by_client(&table) {
        true => relist(&table, GONE.to_owned()).await,
        false => Ok(()),
    }
}
