//! Keeping caches right around a commit of the user's own.

use std::fmt;
use std::sync::Arc;

use futures_util::TryFutureExt;
use tracing::{Instrument, debug_span};

use super::cache::Cache;
use super::key_arg::KeyArg;
use super::traits::Cached;
use crate::base::error::BoxError;
use crate::cache::engine::state::Engine;
use crate::cache::engine::write;
use crate::cache::store::address::Address;
use crate::{Db, Error, Result};

/// The entries that a transaction of your own changes, from [`Db::guard`].
#[must_use = "call `commit`"]
pub struct Guard {
    caches: Vec<(Arc<Engine>, Vec<Address>)>,
    error: Option<Error>,
}

impl Db {
    /// Starts naming the entries that a transaction changes. Run its statements first, and give its
    /// commit to [`Guard::commit`].
    pub fn guard(&self) -> Guard {
        Guard {
            caches: Vec::new(),
            error: None,
        }
    }
}

impl Guard {
    /// Adds the entry of a row that the transaction creates, changes or deletes. For a row whose key
    /// changes, add both keys.
    pub fn entry<T: Cached>(mut self, cache: &Cache<T>, key: impl KeyArg<T::Key>) -> Self {
        let known = self
            .caches
            .iter_mut()
            .find(|(engine, _)| Arc::ptr_eq(&engine.shared, &cache.engine.shared));
        match (cache.address(&key), known) {
            (Ok(address), Some((_, addresses))) => addresses.push(address),
            (Ok(address), None) => self.caches.push((cache.engine.clone(), vec![address])),
            (Err(error), _) => self.error = Some(error),
        }
        self
    }

    /// Runs `commit` with the entries dropped, and keeps them from being cached until it has ended.
    /// Its outcomes are those of [`Cache::save`]. If Redis refuses, `commit` is dropped unpolled.
    pub async fn commit<R, E: Into<BoxError>>(
        self,
        commit: impl Future<Output = Result<R, E>>,
    ) -> Result<R> {
        self.error.map_or(Ok(()), Err)?;
        let guarded = write::guarded(self.caches, commit.map_err(Into::into));
        guarded.instrument(debug_span!("cache.guard")).await
    }
}

impl fmt::Debug for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entries = self.caches.iter().flat_map(|(engine, addresses)| {
            addresses
                .iter()
                .map(|address| (engine.name(), engine.label(address)))
        });
        f.debug_list().entries(entries).finish()
    }
}
