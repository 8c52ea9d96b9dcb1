//! The cache of an annotated type, and its reads.

use std::collections::HashMap;
use std::fmt;
use std::hash::Hash;
use std::sync::Arc;

use futures_util::FutureExt;
use tracing::Instrument;

use super::key_arg::{KeyArg, key_of};
use super::traits::{Cached, Origin};
use crate::base::error::BoxError;
use crate::cache::engine::read::{self, OTHER_KEY, Source};
use crate::cache::engine::state::Engine;
use crate::cache::engine::stats::CacheStats;
use crate::cache::engine::{clear, write};
use crate::cache::schema::{Content, Schema};
use crate::cache::store::address::Address;
use crate::value::to_key;
use crate::{Arg, Db, KeyPart, Result};

/// The error of a cached type's origin.
pub(super) type OriginError<T> = <<T as Cached>::Origin as Origin<T>>::Error;

/// A look-aside cache of `T` in front of its origin, from [`Db::cache`].
///
/// All handles of one type in one scope share their loads, their statistics and their copies in
/// memory, so one can be made for each call. They share their entries too, so their origins must
/// stand for the same rows.
pub struct Cache<T: Cached> {
    pub(super) engine: Arc<Engine>,
    pub(super) origin: Arc<T::Origin>,
}

impl Db {
    /// The cache of a `#[cached]` type.
    pub fn cache<T: Cached>(&self, origin: T::Origin) -> Cache<T> {
        Cache {
            engine: Engine::declared::<T, T>(self, || Schema::new(&T::OPTIONS, self), T::CODEC),
            origin: Arc::new(origin),
        }
    }
}

impl<T: Cached> Cache<T> {
    /// The row with this key, from the origin if it is not cached. A load that has begun is finished
    /// and stored even if this call is dropped.
    pub async fn get(&self, key: impl KeyArg<T::Key>) -> Result<Option<Arc<T>>> {
        let source = || {
            let (origin, key) = (self.origin.clone(), key_of(&key));
            Source::origin(move || {
                let (origin, key) = (origin.clone(), key.clone());
                async move { under_key(&key, origin.load(&key).await) }
            })
        };
        let content = read::get(&self.engine, self.address(&key)?, source);
        Ok(content.await?.into_row())
    }

    /// [`get`](Self::get), with `load` in place of the origin. It runs only on a miss, and so never
    /// refreshes a hit. It ends with this call.
    pub async fn get_with(
        &self,
        key: impl KeyArg<T::Key>,
        load: impl Future<Output = Result<Option<T>, OriginError<T>>> + Send,
    ) -> Result<Option<Arc<T>>> {
        let source = || Source::Caller(read::load_one(load.map(|row| under_key(&key, row))));
        let content = read::get(&self.engine, self.address(&key)?, source);
        Ok(content.await?.into_row())
    }

    /// The rows that exist. The hits take one round trip to each server, and the misses one `load_many`.
    pub fn get_many(
        &self,
        keys: impl IntoIterator<Item: Arg<T::Key>>,
    ) -> impl Future<Output = Result<HashMap<T::Key, Arc<T>>>> + Send
    where
        T::Key: Eq + Hash,
    {
        let source = |missed: Vec<T::Key>| {
            let origin = self.origin.clone();
            Source::Origin(Arc::new(move |positions| {
                let origin = origin.clone();
                let load = |keys: Vec<_>| async move { with_keys(origin.load_many(&keys).await) };
                read::load_keys(&missed, positions, load)
            }))
        };
        let keys = keys.into_iter().map(Arg::into_value).collect();
        read::get_many(&self.engine, keys, |key: &T::Key| self.address(key), source)
    }

    /// [`get_many`](Self::get_many), with `load` in place of the origin. It is given the misses, and
    /// is called again only to take over from another reader that failed.
    pub fn get_many_with<F>(
        &self,
        keys: impl IntoIterator<Item: Arg<T::Key>>,
        mut load: impl FnMut(Vec<T::Key>) -> F + Send,
    ) -> impl Future<Output = Result<HashMap<T::Key, Arc<T>>>> + Send
    where
        T::Key: Eq + Hash,
        F: Future<Output = Result<Vec<T>, OriginError<T>>> + Send,
    {
        let keys: Vec<T::Key> = keys.into_iter().map(Arg::into_value).collect();
        async move {
            let source = |missed: Vec<T::Key>| {
                Source::Caller(Box::new(move |positions| {
                    read::load_keys(&missed, positions, |keys| load(keys).map(with_keys::<T>))
                }))
            };
            read::get_many(&self.engine, keys, |key: &T::Key| self.address(key), source).await
        }
    }

    /// Drops an entry. Call it after a write that was committed elsewhere.
    pub async fn invalidate(&self, key: impl KeyArg<T::Key>) -> Result<()> {
        write::invalidate(&self.engine, vec![self.address(&key)?])
            .instrument(self.engine.write_span("invalidate"))
            .await
    }

    /// Drops several entries.
    pub fn invalidate_many(
        &self,
        keys: impl IntoIterator<Item: Arg<T::Key>>,
    ) -> impl Future<Output = Result<()>> + Send {
        let addresses = self.addresses(keys);
        async move { write::invalidate(&self.engine, addresses?).await }
            .instrument(self.engine.write_span("invalidate"))
    }

    /// Drops every entry and list, and says how many there were. Loads in flight are not stored.
    /// It walks the keyspace.
    pub async fn clear(&self) -> Result<usize> {
        clear::all(&self.engine).await
    }

    /// Hits, misses, origin loads and errors so far.
    pub fn stats(&self) -> CacheStats {
        self.engine.shared.counters.read()
    }

    /// The origin that this handle was made with.
    pub fn origin(&self) -> &T::Origin {
        &self.origin
    }

    pub(super) fn address(&self, key: &impl KeyArg<T::Key>) -> Result<Address> {
        let keys = self.engine.keys()?;
        let write_key = |out: &mut String| key.write_part(out);
        let address = match T::WRITE_OWNER {
            Some(write_owner) => keys.element(|out| write_owner(&key_of(key), out), write_key),
            None => keys.plain(write_key),
        };
        match T::OPTIONS.tags {
            [] => address,
            _ => self.engine.tagged(address?, &T::__tags(&key_of(key))),
        }
    }

    pub(super) fn addresses(
        &self,
        keys: impl IntoIterator<Item: Arg<T::Key>>,
    ) -> Result<Vec<Address>> {
        keys.into_iter()
            .map(|key| self.address(&key.into_value()))
            .collect()
    }
}

/// What the origin gave for one key, unless it is another key's row.
fn under_key<T: Cached>(
    key: &impl KeyPart,
    row: Result<Option<T>, OriginError<T>>,
) -> Result<Content, BoxError> {
    match row.map_err(Into::into)? {
        Some(row) if to_key(&row.cache_key()) != to_key(key) => Err(OTHER_KEY.into()),
        row => Ok(Content::from_row(row)),
    }
}

fn with_keys<T: Cached>(
    rows: Result<Vec<T>, OriginError<T>>,
) -> Result<Vec<(T::Key, T)>, BoxError> {
    let rows = rows.map_err(Into::into)?.into_iter();
    Ok(rows.map(|row| (row.cache_key(), row)).collect())
}

impl<T: Cached> Clone for Cache<T> {
    fn clone(&self) -> Self {
        Self {
            engine: self.engine.clone(),
            origin: self.origin.clone(),
        }
    }
}

impl<T: Cached> fmt::Debug for Cache<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cache")
            .field("name", &self.engine.name())
            .finish_non_exhaustive()
    }
}
