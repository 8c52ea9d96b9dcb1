//! Keeping caches right around a commit of the user's own.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use futures_util::TryFutureExt;
use serde::Serialize;
use tracing::{Instrument, debug_span};

use self::sealed::Locate;
use super::cache::Cache;
use super::key_arg::{KeyArg, ValueKeyArg};
use super::traits::Cached;
use super::value_cache::ValueCache;
use crate::base::error::BoxError;
use crate::cache::engine::state::Engine;
use crate::cache::engine::write;
use crate::cache::store::address::Address;
use crate::{Db, Error, KeyPart, Result};

/// The entries that a transaction of your own changes, from [`Db::guard`].
#[must_use = "call `commit`"]
pub struct Guard {
    db: Db,
    caches: Vec<(Arc<Engine>, Vec<Address>)>,
    error: Option<Error>,
}

/// One entry of one cache. For a `#[cached]` function `report`, `report::entry(..)` gives it.
#[must_use = "give it to `Guard::call`"]
pub struct CacheEntry {
    pub(super) engine: Arc<Engine>,
    pub(super) address: Result<Address>,
}

impl CacheEntry {
    fn new(engine: &Arc<Engine>, address: Result<Address>) -> Self {
        let engine = engine.clone();
        Self { engine, address }
    }

    pub(super) fn of_tag(db: &Db, name: &str, value: impl KeyPart) -> Self {
        let engine = Engine::of_tags(db);
        let address = engine.tag(name, value);
        Self { engine, address }
    }

    /// Drops the entry.
    pub async fn invalidate(self) -> Result<()> {
        write::invalidate(&self.engine, vec![self.address?])
            .instrument(self.engine.write_span("invalidate"))
            .await
    }
}

mod sealed {
    pub trait Locate<K> {
        fn locate(&self, key: &K) -> super::CacheEntry;
    }
}

/// A [`Cache`] or a [`ValueCache`] that a `K` is a key of.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a cache that has a `{K}` as its key",
    label = "not a cache with this key"
)]
pub trait KeyedBy<K>: Locate<K> {}

#[diagnostic::do_not_recommend]
impl<K, C: Locate<K>> KeyedBy<K> for C {}

impl<T: Cached, K: KeyArg<T::Key>> Locate<K> for Cache<T> {
    fn locate(&self, key: &K) -> CacheEntry {
        CacheEntry::new(&self.engine, self.address(key))
    }
}

impl<K: Serialize, V: Send + Sync + 'static, A: ValueKeyArg<K>> Locate<A> for ValueCache<K, V> {
    fn locate(&self, key: &A) -> CacheEntry {
        CacheEntry::new(&self.engine, self.address(key))
    }
}

impl<K, P: Deref<Target: Locate<K>>> Locate<K> for P {
    fn locate(&self, key: &K) -> CacheEntry {
        (**self).locate(key)
    }
}

impl Db {
    /// Starts naming the entries that a transaction changes. Run its statements first, and give its
    /// commit to [`Guard::commit`].
    pub fn guard(&self) -> Guard {
        Guard {
            db: self.clone(),
            caches: Vec::new(),
            error: None,
        }
    }

    /// Drops the entries of all caches in this scope that have this tag, with one short command.
    /// Values are compared as the text of a key, so `7` and `"7"` are the same.
    pub fn invalidate_tag<V: KeyPart>(
        &self,
        name: &str,
        value: V,
    ) -> impl Future<Output = Result<()>> + Send + use<V> {
        CacheEntry::of_tag(self, name, value).invalidate()
    }
}

impl Guard {
    /// Adds the entry of a row that the transaction creates, changes or deletes. For a row whose key
    /// changes, add both keys.
    pub fn entry<K>(self, cache: &impl KeyedBy<K>, key: K) -> Self {
        self.call(cache.locate(&key))
    }

    /// Adds all entries of the guard's scope that have this tag, as for [`Db::invalidate_tag`].
    pub fn tag(self, name: &str, value: impl KeyPart) -> Self {
        let tag = CacheEntry::of_tag(&self.db, name, value);
        self.call(tag)
    }

    /// Adds the entry of one call of a `#[cached]` function, as in `.call(report::entry(&db, 7))`.
    pub fn call(mut self, entry: CacheEntry) -> Self {
        let known = self
            .caches
            .iter_mut()
            .find(|(engine, _)| Arc::ptr_eq(&engine.shared, &entry.engine.shared));
        match (entry.address, known) {
            (Ok(address), Some((_, addresses))) => addresses.push(address),
            (Ok(address), None) => self.caches.push((entry.engine, vec![address])),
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

impl fmt::Debug for CacheEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = self.address.as_ref().map(|at| self.engine.label(at));
        f.debug_struct("CacheEntry")
            .field("cache", &self.engine.name())
            .field("key", &key)
            .finish()
    }
}
