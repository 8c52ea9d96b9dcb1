//! Removing all the runs of one scope.

use crate::workflow::store::Store;
use crate::{Db, Result};

/// Removes the runs and the workflow keys of exactly this scope, and signals its running jobs. A run
/// that is started meanwhile is either removed or left whole. Gives about the number of keys removed.
pub(crate) async fn clear(db: &Db) -> Result<usize> {
    Store::open(db).await?.clear().await
}
