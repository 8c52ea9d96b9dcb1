//! Listing and clearing scopes.

use std::collections::BTreeSet;

use tracing::Instrument;

use crate::{Db, Error, Result};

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

    /// Removes this scope's tables, caches, runs and nested scopes, and gives the number of keys removed.
    ///
    /// It scans as [`scopes`](Self::scopes) does and is not atomic: stop the scope's writers first, and
    /// call it again if it fails. A `Db` that is not a scope gives [`Error::Refused`].
    pub async fn clear(&self) -> Result<usize> {
        if !self.namespace().is_scope() {
            let reason =
                "`clear` removes a scope, and this `Db` is not one; call it on `db.scope(name)`";
            return Err(Error::Refused {
                reason: reason.to_owned(),
            });
        }
        let runs = crate::workflow::clear(self).await?;
        let removed = self
            .redis()
            .scan(self.namespace().contents_pattern())
            .unlink_all();
        Ok(runs + removed.instrument(tracing::debug_span!("clear")).await?)
    }
}
