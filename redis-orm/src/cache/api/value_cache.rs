//! A cache of any serde key and value.

use std::collections::HashMap;
use std::fmt;
use std::hash::Hash;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{FutureExt, TryFutureExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tracing::Instrument;

use super::key_arg::ValueKeyArg;
use crate::base::error::{BoxError, Cause};
use crate::base::fidelity::{Equality, lost_to_null};
use crate::base::key::escape_into;
use crate::base::millis::millis;
use crate::cache::engine::clear;
use crate::cache::engine::read::{self, Source};
use crate::cache::engine::state::Engine;
use crate::cache::engine::stats::CacheStats;
use crate::cache::engine::write::{self, KeysFrom};
use crate::cache::schema::{Content, Schema, codec, field_names, ttl_with};
use crate::cache::store::address::Address;
use crate::common::watch::Watchable;
use crate::{Db, Error, KeyPart, Result};

/// A cache with no annotated type and no origin: each call brings its own loader or writer. It keeps
/// the promises of [`Cache`](crate::Cache). From [`Db::value_cache`].
///
/// All handles with one name and type of value in one scope share their loads and their statistics,
/// so one can be made for each call.
pub struct ValueCache<K, V> {
    pub(super) engine: Arc<Engine>,
    /// The tags of every entry that this handle reads or writes.
    tags: Result<Vec<Address>>,
    types: PhantomData<fn(K) -> V>,
}

impl Db {
    /// The value cache with this name, whose entries last up to `ttl`. A key is stored as its JSON, so two
    /// keys must have the same JSON exactly if they are equal.
    pub fn value_cache<K, V>(&self, name: &str, ttl: Duration) -> ValueCache<K, V>
    where
        K: Serialize + Eq + Hash,
        V: Serialize + DeserializeOwned + Send + Sync + 'static,
    {
        let schema = Schema::untyped(name, &field_names::<V>(), ttl, self);
        ValueCache {
            engine: Engine::named::<V>(self, schema, codec(Equality::UNKNOWN)),
            tags: Ok(Vec::new()),
            types: PhantomData,
        }
    }
}

impl<K: Serialize, V: Send + Sync + 'static> ValueCache<K, V> {
    /// The same cache, with this limit on each loader and writer in place of 30 s.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self {
            engine: self.engine.with(|schema, _| {
                (schema.load_timeout, schema.write_timeout) = (timeout, timeout);
            }),
            ..self
        }
    }

    /// The same cache, whose entries each last as long as `lifetime` says, up to its `ttl`. Zero stores nothing.
    #[must_use]
    pub fn ttl_with(self, lifetime: fn(&V) -> Duration) -> Self {
        let engine = self.engine.with(|schema, _| {
            schema.ttl_with = Some(Arc::new(move |row| ttl_with(row, lifetime)));
        });
        Self { engine, ..self }
    }

    /// The same cache, which serves a value up to `window` past its lifetime if its loader fails.
    #[must_use]
    pub fn stale_if_error(self, window: Duration) -> Self {
        let window = Duration::from_millis(millis(window));
        let engine = self.engine.with(|schema, _| schema.stale_if_error = window);
        Self { engine, ..self }
    }

    /// The same cache, whose entries are dropped by any change to the table of `M` in this scope.
    #[must_use]
    pub fn reads<M: Watchable>(self) -> Self {
        let engine = (self.engine).with(|schema, db| schema.reads.extend(M::__shards(db)));
        Self { engine, ..self }
    }

    /// The same cache, whose entries have this tag, so that [`Db::invalidate_tag`] drops them. An
    /// entry is a hit only for a handle with the tags that it was stored with.
    #[must_use]
    pub fn tag(mut self, name: &str, value: impl KeyPart) -> Self {
        self.tags = self.tags.and_then(|mut tags| {
            tags.push(self.engine.tag(name, value)?);
            Ok(tags)
        });
        self
    }

    /// The value under this key. `load` runs only on a miss.
    pub async fn get_with<E>(
        &self,
        key: impl ValueKeyArg<K>,
        load: impl Future<Output = Result<V, E>> + Send,
    ) -> Result<Arc<V>>
    where
        E: Into<BoxError>,
    {
        let address = self.address(&key)?;
        let content = |value: Result<V, E>| Ok(Content::from_row(Some(value.map_err(Into::into)?)));
        let source = || Source::Caller(read::load_one(load.map(content)));
        let value = read::get(&self.engine, address.clone(), source)
            .await?
            .into_row();
        value.ok_or_else(|| Error::NotFound {
            model: self.engine.name().to_owned(),
            id: self.engine.label(&address),
        })
    }

    /// The values under these keys. `load` is given the misses, and gives a value for each of them
    /// that has one. The others are left out, and are not remembered.
    pub fn get_many_with<F, I, E>(
        &self,
        keys: impl IntoIterator<Item = K>,
        mut load: impl FnMut(Vec<K>) -> F + Send,
    ) -> impl Future<Output = Result<HashMap<K, Arc<V>>>> + Send
    where
        K: Clone + Eq + Hash + Send + Sync,
        F: Future<Output = Result<I, E>> + Send,
        I: IntoIterator<Item = (K, V)>,
        E: Into<BoxError>,
    {
        let keys = Vec::from_iter(keys);
        async move {
            let collect = |pairs: Result<I, E>| Ok(Vec::from_iter(pairs.map_err(Into::into)?));
            let source = |missed: Vec<K>| {
                Source::Caller(Box::new(move |positions| {
                    read::load_keys(&missed, positions, |keys| load(keys).map(collect))
                }))
            };
            read::get_many(&self.engine, keys, |key: &K| self.address(key), source).await
        }
    }

    /// Runs `write`, which changes what the key stands for and gives its new value. Its outcomes are
    /// those of [`Cache::save`](crate::Cache::save).
    pub async fn save_with<E>(
        &self,
        key: impl ValueKeyArg<K>,
        write: impl Future<Output = Result<V, E>>,
    ) -> Result<Arc<V>>
    where
        E: Into<BoxError>,
    {
        let address = self.address(&key)?;
        let (addresses, write) = (
            vec![address.clone()],
            write.map_ok(Arc::new).map_err(Into::into),
        );
        let written = |value: &Arc<V>| vec![(address, Content::Row(value.clone()))];
        write::through(&self.engine, addresses, KeysFrom::Caller, write, written)
            .instrument(self.engine.write_span("save"))
            .await
    }

    /// Drops an entry. Call it after a write that was committed elsewhere.
    pub async fn invalidate(&self, key: impl ValueKeyArg<K>) -> Result<()> {
        write::invalidate(&self.engine, vec![self.address(&key)?])
            .instrument(self.engine.write_span("invalidate"))
            .await
    }

    /// Drops every entry, and says how many there were. Loads in flight are not stored.
    /// It walks the keyspace.
    pub async fn clear(&self) -> Result<usize> {
        clear::all(&self.engine).await
    }

    /// Hits, misses, loads and errors so far.
    pub fn stats(&self) -> CacheStats {
        self.engine.shared.counters.read()
    }

    pub(super) fn address(&self, key: &impl Serialize) -> Result<Address> {
        let refuse = |source: BoxError| Error::Encode {
            model: self.engine.name().to_owned(),
            id: "its key".to_owned(),
            field: None,
            source: Cause::new(source),
        };
        let json = serde_json::to_string(key).map_err(|error| refuse(error.into()))?;
        // A key such as `Some(None)` would share the entry of `None`.
        if json.contains("null")
            && let Some(loss) = lost_to_null(key)
        {
            return Err(refuse(loss.into()));
        }
        let address = self.engine.keys()?.plain(|out| escape_into(out, json))?;
        Ok(address.with_tags(self.tags.clone()?))
    }
}

impl<K, V> Clone for ValueCache<K, V> {
    fn clone(&self) -> Self {
        Self {
            engine: self.engine.clone(),
            tags: self.tags.clone(),
            types: PhantomData,
        }
    }
}

impl<K, V> fmt::Debug for ValueCache<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ValueCache")
            .field("name", &self.engine.name())
            .finish_non_exhaustive()
    }
}
