//! Listing and clearing scopes.

use std::collections::{BTreeSet, HashMap};

use tracing::Instrument;

use crate::base::key::Namespace;
use crate::common::near::Tracking;
use crate::common::outbox::Outbox;
use crate::conn::{Request, parse};
use crate::model::Clearing;
use crate::{Db, Error, Result, cache, workflow};

impl Db {
    /// The names of the scopes directly under this one that hold anything, sorted.
    ///
    /// It scans the server's keys a page at a time, so its time grows with all that the server holds.
    pub async fn scopes(&self) -> Result<Vec<String>> {
        let names = async {
            let mut names = BTreeSet::new();
            let mut scan = self.redis().scan(self.namespace().children_pattern());
            while let Some(keys) = scan.next_page().await? {
                names.extend(
                    keys.iter()
                        .filter_map(|key| self.namespace().child_holding(key)),
                );
            }
            Ok(names.into_iter().collect())
        };
        names.instrument(tracing::debug_span!("scopes")).await
    }

    /// Removes this scope's runs, tables, caches and nested scopes, and gives the number of keys removed.
    ///
    /// The scope may be in use. What it held before the call is gone after it, and a write made meanwhile is
    /// either gone or whole. Runs go first, and their jobs are signalled.
    ///
    /// It scans as [`scopes`](Self::scopes) does. If it fails, call it again. A `Db` that is not a scope
    /// gives [`Error::Refused`].
    pub async fn clear(&self) -> Result<usize> {
        if !self.namespace().is_scope() {
            let reason =
                "`clear` removes a scope, and this `Db` is not one; call it on `db.scope(name)`";
            return Err(Error::Refused {
                reason: reason.to_owned(),
            });
        }
        // A job that is still running would write to the tables again.
        let removed = async { Ok(clear_runs(self).await? + clear_the_rest(self).await?) };
        let removed = removed.instrument(tracing::debug_span!("clear")).await;
        // A copy in memory can outlive its key, which the scan then does not find.
        self.state::<Tracking>().forget_all();
        removed
    }
}

async fn clear_runs(top: &Db) -> Result<usize> {
    let mut scopes = HashMap::new();
    // Starts that wait in an outbox are delivered first. The scan may miss their runs, so it is then made once more.
    for _ in 0..2 {
        let mut has_delivered = false;
        let mut scan = top.redis().scan(top.namespace().contents_pattern());
        while let Some(keys) = scan.next_page().await? {
            for outbox in keys.iter().filter_map(|key| Outbox::at(key)) {
                outbox.clear(top, workflow::deliver).await?;
                has_delivered = true;
            }
            for (namespace, (scope, keys)) in by_scope(top, keys) {
                if keys.iter().any(|key| is_of_runs(&scope, key)) {
                    scopes.insert(namespace, scope);
                }
            }
        }
        if !has_delivered {
            break;
        }
    }
    let mut removed = 0;
    for scope in scopes.values() {
        removed += workflow::clear(scope).await?;
    }
    Ok(removed)
}

async fn clear_the_rest(top: &Db) -> Result<usize> {
    let (mut tables, mut removed) = (Clearing::default(), 0);
    let mut scan = top.redis().scan(top.namespace().contents_pattern());
    while let Some(keys) = scan.next_page().await? {
        let (mut of_caches, mut unlinks) = (Vec::new(), Vec::new());
        for (scope, keys) in by_scope(top, keys).into_values() {
            let mut of_tables = Vec::new();
            for key in keys.into_iter().filter(|key| !is_of_runs(&scope, key)) {
                if let Some(outbox) = Outbox::at(&key) {
                    // Its starts may be for other scopes. Those for this one go with the tables, as late runs.
                    outbox.clear(&scope, workflow::deliver).await?;
                    tables.take(&scope, &[]).await?;
                } else if Clearing::owns(&scope, &key) {
                    of_tables.push(key);
                } else if is_of_caches(&scope, &key) {
                    of_caches.push(key);
                } else {
                    unlinks.push(Request::write(redis::Cmd::unlink(key)));
                }
            }
            if !of_tables.is_empty() {
                tables.take(&scope, &of_tables).await?;
            }
        }
        removed += cache::clear_keys(top, &of_caches).await?;
        for reply in top.redis().send_all(unlinks).await {
            removed += parse::<usize>(reply?)?;
        }
    }
    Ok(removed + tables.finish(clear_late_runs).await?)
}

/// Removes the runs of the transactions that have committed since the scope's runs were cleared, whose records
/// are about to go. Their starts are delivered first, so that none is delivered afterwards.
async fn clear_late_runs(scope: Db) -> Result<usize> {
    let namespace = scope.namespace();
    let outbox = Outbox::beside(&namespace.colocated(""));
    outbox.clear(&scope, workflow::deliver).await?;
    let has_runs = Request::read(redis::Cmd::exists(namespace.tagged("w")));
    match scope.redis().send(has_runs).await? {
        true => workflow::clear(&scope).await,
        false => Ok(0),
    }
}

/// Groups keys by the scope that holds each directly: `top`, or one that is nested in it.
fn by_scope(top: &Db, keys: Vec<String>) -> HashMap<Namespace, (Db, Vec<String>)> {
    let mut groups = HashMap::<_, (_, Vec<_>)>::new();
    for key in keys {
        let mut scope = top.clone();
        while let Some(child) = scope.namespace().child_holding(&key) {
            scope = scope.scope(child);
        }
        let group = groups.entry(scope.namespace().clone());
        group.or_insert((scope, Vec::new())).1.push(key);
    }
    groups
}

fn is_of_runs(scope: &Db, key: &str) -> bool {
    key.starts_with(&scope.namespace().open_tag("w"))
}

fn is_of_caches(scope: &Db, key: &str) -> bool {
    key.starts_with(&scope.namespace().open_tag("c"))
}
