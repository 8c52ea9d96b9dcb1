//! What `#[cached]` on a function expands to calls of.
//!
//! The function's body runs in its caller's own future. So it need not be `Send`, which could not be
//! shown of one that calls itself, and its error never passes through the engine.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;

use super::guard::CacheEntry;
use crate::cache::engine::background::Refresh;
use crate::cache::engine::clear;
use crate::cache::engine::lending::{self, FAILED};
use crate::cache::engine::state::Engine;
use crate::cache::engine::stats::CacheStats;
use crate::cache::schema::{Codec, Content, Options, Schema, fingerprint};
use crate::{Db, KeyPart, Result};

/// The first parameter of a cached function.
#[diagnostic::on_unimplemented(
    message = "the first parameter of a `#[cached]` function must be the `Db`, not a `{Self}`",
    label = "not a `Db`",
    note = "add `db: &Db` before it"
)]
pub trait Connected {
    /// The `Db`.
    fn db(&self) -> &Db;
}

#[diagnostic::do_not_recommend]
impl Connected for Db {
    fn db(&self) -> &Db {
        self
    }
}

#[diagnostic::do_not_recommend]
impl<P: Deref<Target: Connected>> Connected for P {
    fn db(&self) -> &Db {
        (**self).db()
    }
}

/// The `Db` in a function's first argument.
pub fn db_of(first: &impl Connected) -> &Db {
    first.db()
}

/// What a cached function returns.
#[diagnostic::on_unimplemented(
    message = "a `#[cached]` function must return a `Result`, not a `{Self}`",
    label = "not a `Result`",
    note = "if it cannot fail, return `Result<{Self}, std::convert::Infallible>`"
)]
pub trait Returned {
    /// What is cached.
    type Value;
    /// What is not.
    type Error;

    /// Itself.
    fn into_result(self) -> Result<Self::Value, Self::Error>;

    /// Itself.
    fn from_result(result: Result<Self::Value, Self::Error>) -> Self;
}

#[diagnostic::do_not_recommend]
impl<V, E> Returned for Result<V, E> {
    type Value = V;
    type Error = E;

    fn into_result(self) -> Self {
        self
    }

    fn from_result(result: Self) -> Self {
        result
    }
}

/// A call of a function's body that borrows nothing, and whose error has been dropped.
pub type Reload<V> = Pin<Box<dyn Future<Output = Option<V>> + Send>>;

/// The cache of one function in one scope.
pub struct Function<V> {
    engine: Arc<Engine>,
    value: PhantomData<fn() -> V>,
}

impl<V: Send + Sync + 'static> Function<V> {
    /// The cache of the function that `Owner` stands for.
    pub fn new<Owner: 'static>(db: &Db, options: &Options, codec: Codec<V>) -> Self {
        let field_names = codec.field_names;
        // Unlike the default name, the path of `Owner` tells apart functions inside other functions.
        let path = if options.name_is_default {
            std::any::type_name::<Owner>()
        } else {
            ""
        };
        let schema = || Schema {
            shape: fingerprint(&[options.shape, path, &field_names()].join(";")),
            // A time-out would be an error that the function's signature has no room for.
            load_timeout: Duration::MAX,
            ..Schema::new(options, db)
        };
        Self {
            engine: Engine::declared::<Owner, V>(db, schema, codec),
            value: PhantomData,
        }
    }

    /// The entry of the call with this key, whose parts at the positions `tags` are its tags.
    pub fn entry(self, key: &[&dyn KeyPart], tags: &[usize]) -> CacheEntry {
        let engine = self.engine;
        let write_key = |out: &mut String| {
            for (at, part) in key.iter().enumerate() {
                out.push_str(if at > 0 { ":" } else { "" });
                part.write_part(out);
            }
        };
        let tags = Vec::from_iter(tags.iter().map(|&at| key[at]));
        let address = engine.keys().and_then(|keys| keys.plain(write_key));
        let address = address.and_then(|address| engine.tagged(address, &tags));
        CacheEntry { engine, address }
    }

    /// Drops every entry, and says how many there were.
    pub async fn clear(self) -> Result<usize> {
        clear::all(&self.engine).await
    }

    /// Hits, misses, runs of the body and errors so far.
    pub fn stats(self) -> CacheStats {
        self.engine.shared.counters.read()
    }
}

/// How far a call gets without running the function's body.
#[derive(Debug)]
pub enum Begun<V> {
    /// It has its value, which may be due to be loaded again.
    Served(V, Option<Due>),
    /// It must run the body.
    Load(Turn),
}

impl<V: Clone + Send + Sync + 'static> Begun<V> {
    /// Begins the call that has this entry.
    pub async fn at(entry: CacheEntry) -> Self {
        match lending::begin(entry.engine, entry.address).await {
            lending::Begun::Served(content, refresh) => match value_in(content) {
                Some(value) => Self::Served(value, refresh.map(Due)),
                None => Self::Load(Turn(lending::Turn::default())),
            },
            lending::Begun::Load(turn) => Self::Load(Turn(turn)),
        }
    }
}

/// The right to refresh a hit.
pub struct Due(Box<Refresh>);

impl Due {
    /// Runs the body again in the background.
    pub fn refresh<V: Send + Sync + 'static>(self, reload: Reload<V>) {
        let content = |value: Option<V>| Ok(Content::Row(Arc::new(value.ok_or(FAILED)?)));
        lending::refresh(*self.0, reload.map(content));
    }
}

/// A call's turn to run the body.
pub struct Turn(lending::Turn);

impl Turn {
    /// Runs the body, and stores its value. No error is held across an `await`, so none need be `Send`.
    pub async fn run<V, E>(mut self, body: impl Future<Output = Result<V, E>>) -> Result<V, E>
    where
        V: Clone + Send + Sync + 'static,
    {
        let value = match self.0.load(body).await {
            Ok(value) => value,
            Err(error) => {
                self.0.abandon();
                return Err(error);
            }
        };
        Ok(self.store(value).await)
    }

    /// [`run`](Self::run), but a stale value may be served in place of the body's error.
    pub async fn run_or_fall_back<V, E>(
        mut self,
        body: impl Future<Output = Result<V, E>>,
    ) -> Result<V, E>
    where
        V: Clone + Send + Sync + 'static,
    {
        match self.0.load(body).await {
            Ok(value) => Ok(self.store(value).await),
            Err(error) => self.0.fall_back().await.and_then(value_in).ok_or(error),
        }
    }

    async fn store<V: Clone + Send + Sync + 'static>(self, value: V) -> V {
        let loaded = Arc::new(value);
        let as_stored = self.0.store(Content::Row(loaded.clone())).await;
        let value = as_stored.and_then(Content::into_row).unwrap_or(loaded);
        Arc::unwrap_or_clone(value)
    }
}

fn value_in<V: Clone + Send + Sync + 'static>(content: Content) -> Option<V> {
    content.into_row().map(Arc::unwrap_or_clone)
}

impl<V> fmt::Debug for Function<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Function")
            .field(&self.engine.name())
            .finish()
    }
}

impl fmt::Debug for Due {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Due")
    }
}

impl fmt::Debug for Turn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Turn")
    }
}
