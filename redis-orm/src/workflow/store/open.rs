//! Opening a scope's runs.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::handle::{Scope, Store, agree};
use super::upgrade;
use crate::{Db, Result};

const DEFAULT_PARTITIONS: u8 = 16;

impl Store {
    /// Opens the scope's runs, and upgrades them first if they are of the earlier format.
    pub(crate) async fn open(db: &Db) -> Result<Self> {
        let scope = Scope::of(db);
        match scope.partitions.load(Ordering::Relaxed) {
            0 => Box::pin(Self::open_unseen(db, scope)).await,
            partitions => Ok(Self::new(db, scope, partitions)),
        }
    }

    async fn open_unseen(db: &Db, scope: Arc<Scope>) -> Result<Self> {
        let asked = db.settings().run_partitions;
        let root = upgrade::root_layout(db.redis(), &scope.keys).await?;
        let stored = root
            .as_deref()
            .map(|layout| agree(layout, asked))
            .transpose()?;
        let partitions = stored.or(asked).unwrap_or(DEFAULT_PARTITIONS);
        let store = Self::new(db, scope, partitions);
        let layout = if store.keys().is_scope() {
            upgrade::scope_layout(&store).await?
        } else {
            root
        };
        if let Some(layout) = layout {
            agree(&layout, Some(partitions))?;
            store.remember_layout();
        }
        Ok(store)
    }
}
