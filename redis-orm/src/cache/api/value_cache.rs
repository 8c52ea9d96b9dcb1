//! A cache of any serde key and value.

use std::collections::HashMap;
use std::fmt;
use std::hash::Hash;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{FutureExt, TryFutureExt};
use serde::de::{self, DeserializeOwned, Visitor};
use serde::{Deserializer, Serialize};
use tracing::Instrument;

use super::key_arg::ValueKeyArg;
use crate::base::error::{BoxError, Cause};
use crate::base::fidelity::{Equality, lost_to_null};
use crate::base::key::escape_into;
use crate::cache::engine::state::Engine;
use crate::cache::engine::stats::CacheStats;
use crate::cache::engine::write::{self, KeysFrom};
use crate::cache::engine::{clear, read};
use crate::cache::schema::{Content, Schema, codec};
use crate::cache::store::address::Address;
use crate::{Db, Error, Result};

/// A cache with no annotated type and no origin: each call brings its own loader or writer. It keeps
/// the promises of [`Cache`](crate::Cache). From [`Db::value_cache`].
///
/// All handles with one name and type of value in one scope share their loads and their statistics,
/// so one can be made for each call.
pub struct ValueCache<K, V> {
    engine: Arc<Engine>,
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
        let mut shape = String::new();
        let _ = V::deserialize(FieldNames(&mut shape));
        ValueCache {
            engine: Engine::new::<ValueCache<(), V>, V>(
                self,
                Schema::untyped(name, &shape, ttl),
                codec(Equality::UNKNOWN),
            ),
            types: PhantomData,
        }
    }
}

impl<K: Serialize, V: Send + Sync + 'static> ValueCache<K, V> {
    /// The same cache, with this limit on each loader and writer in place of 30 s.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self {
            engine: self.engine.with_timeout(timeout),
            ..self
        }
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
        let load = || load.map(|value| Ok(Content::from_row(Some(value.map_err(Into::into)?))));
        let value = read::get(&self.engine, address.clone(), load)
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
        let collect = |pairs: Result<I, E>| Ok(pairs.map_err(Into::into)?.into_iter().collect());
        read::get_many(
            &self.engine,
            keys.into_iter().collect(),
            |key: &K| self.address(key),
            move |keys| load(keys).map(collect),
        )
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

    fn address(&self, key: &impl Serialize) -> Result<Address> {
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
        self.engine.keys()?.plain(|out| escape_into(out, json))
    }
}

impl<K, V> Clone for ValueCache<K, V> {
    fn clone(&self) -> Self {
        Self {
            engine: self.engine.clone(),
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

/// Learns a struct's field names by pretending to read one, so that a change to them is a miss.
struct FieldNames<'a>(&'a mut String);

impl<'de> Deserializer<'de> for FieldNames<'_> {
    type Error = de::value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(de::Error::custom("there is nothing to read"))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
        visitor.visit_some(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &[&str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        *self.0 = fields.join(",");
        self.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
