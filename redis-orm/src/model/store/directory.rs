//! The names of a namespace's tables.
//!
//! The scripts keep the directory, in the step that makes or removes a table. At the root of a cluster
//! it is in a slot that they cannot reach. There writers add names, and readers remove those of no table.

use std::collections::BTreeSet;

use super::keys;
use super::shards::Shards;
use crate::base::key::{Namespace, escape, unescape_text};
use crate::common::directory::Directory;
use crate::{Db, Result};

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
    table.is_cluster && !table.namespace.is_scope()
}

/// Adds a table's name where scripts cannot. Call it before making the table, in case of a crash, and
/// after, in case [`unlist`] ran in between.
pub(crate) async fn list(table: &Shards) -> Result<()> {
    if !is_kept_by_client(table) {
        return Ok(());
    }
    let redis = table.redis()?;
    redis
        .send(directory(&table.namespace).keep(redis, &escape(&table.name), None))
        .await
}

/// Removes the name of a table that was not found, unless the table has been made since.
pub(crate) async fn unlist(db: &Db, name: &str) -> Result<()> {
    let table = Shards::new(db, name, "", 1);
    if is_kept_by_client(&table) {
        let remove = directory(&table.namespace).remove(&escape(name));
        db.redis().send::<()>(remove).await?;
        if table.stored_layout(0).await?.is_some() {
            list(&table).await?;
        }
    }
    Ok(())
}
