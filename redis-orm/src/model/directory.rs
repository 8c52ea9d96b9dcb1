//! The names of a namespace's tables.
//!
//! The scripts keep the directory, in the step that makes or removes a table. At the root of a cluster
//! it is in a slot that they cannot reach. There writers add names, and readers remove those of no table.

use std::collections::BTreeSet;

use redis::Cmd;

use super::keys::Keys;
use crate::base::key::{escape, unescape_text};
use crate::conn::Request;
use crate::{Db, Result};

fn key(db: &Db) -> String {
    db.namespace().colocated("m") + ":tables"
}

/// The name of every table, and perhaps of some that are gone.
pub(super) async fn names(db: &Db) -> Result<BTreeSet<String>> {
    let read = Request::read(Cmd::zrange(key(db), 0, -1));
    let names: Vec<String> = db.redis().send(read).await?;
    Ok(names.iter().map(|name| unescape_text(name)).collect())
}

impl Keys {
    pub(super) fn is_listed_by_client(&self) -> bool {
        self.db.redis().is_cluster() && !self.db.namespace().is_scope()
    }

    /// Call it before making a table, in case of a crash, and after, in case of an [`unlist`](Self::unlist).
    pub(super) async fn list(&self) -> Result<()> {
        if !self.is_listed_by_client() {
            return Ok(());
        }
        let add = Cmd::zadd(key(&self.db), escape(&self.name), "inf");
        self.db.redis().send(Request::read(add)).await
    }

    /// Removes the name of a table that was not found, unless it has been made since.
    pub(super) async fn unlist(&self) -> Result<()> {
        if self.is_listed_by_client() {
            let (redis, remove) = (
                self.db.redis(),
                Cmd::zrem(key(&self.db), escape(&self.name)),
            );
            redis.send::<()>(Request::read(remove)).await?;
            if redis
                .send::<Option<String>>(self.read_layout())
                .await?
                .is_some()
            {
                self.list().await?;
            }
        }
        Ok(())
    }
}
