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
use crate::base::fidelity::{Equality, EqualityOf};
use crate::cache::engine::background::Refresh;
use crate::cache::engine::clear;
use crate::cache::engine::lending::{self, FAILED};
use crate::cache::engine::state::Engine;
use crate::cache::engine::stats::CacheStats;
use crate::cache::schema::{Content, Options, Row, Schema, Storable, codec, shape_of};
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

/// A call of a function's body that borrows nothing.
pub type Reload<R> = Pin<Box<dyn Future<Output = R> + Send>>;

/// How what a function returns becomes a cached row, and back.
///
/// All that needs `R` to be a `Result` is in here, so that another type is reported once.
struct Conversion<R> {
    /// It gives an error back as it is.
    into_row: fn(R) -> Result<Row, R>,
    from_row: fn(Row) -> R,
}

impl<R: Returned<Value: Clone + Send + Sync + 'static>> Conversion<R> {
    const OF_RESULT: Self = Self {
        into_row: |returned| match returned.into_result() {
            Ok(value) => Ok(Arc::new(value)),
            Err(error) => Err(R::from_result(Err(error))),
        },
        from_row: |row| {
            let value = row.downcast().expect("a cache holds one type");
            R::from_result(Ok(Arc::unwrap_or_clone(value)))
        },
    };
}

impl<R> Clone for Conversion<R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<R> Copy for Conversion<R> {}

/// The cache, in one scope, of a function that returns an `R`.
pub struct Function<R> {
    engine: Arc<Engine>,
    conversion: Conversion<R>,
}

/// The cache of the function that `Owner` stands for. `equality` is written by the macro, where the
/// type of the value is not generic.
pub fn function<Owner: 'static, R: Returned<Value = V>, V>(
    db: &Db,
    options: &Options,
    equality: fn(EqualityOf<V>) -> Equality<V>,
) -> Function<R>
where
    V: Storable + Clone + Send + Sync + 'static,
{
    let codec = codec(equality(EqualityOf(PhantomData)));
    let field_names = codec.field_names;
    // Unlike the default name, the path of `Owner` tells apart functions inside other functions.
    let path = if options.name_is_default {
        std::any::type_name::<Owner>()
    } else {
        ""
    };
    let schema = || Schema {
        shape: shape_of(&[options.shape, path, &field_names()].join(";")),
        // A time-out would be an error that the function's signature has no room for.
        load_timeout: Duration::MAX,
        ..Schema::new(options, db)
    };
    Function {
        engine: Engine::declared::<Owner, V>(db, schema, codec),
        conversion: Conversion::OF_RESULT,
    }
}

impl<R> Function<R> {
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

    /// Begins the call that has that [`entry`](Self::entry).
    pub fn begin(
        self,
        key: &[&dyn KeyPart],
        tags: &[usize],
    ) -> impl Future<Output = Begun<R>> + use<R> {
        let conversion = self.conversion;
        let CacheEntry { engine, address } = self.entry(key, tags);
        let load = move |turn| Begun::Load(Turn { turn, conversion });
        lending::begin(engine, address).map(move |begun| match begun {
            lending::Begun::Served(Content::Row(row), due) => Begun::Served(Served {
                row,
                due,
                conversion,
            }),
            lending::Begun::Served(..) => load(lending::Turn::default()),
            lending::Begun::Load(turn) => load(turn),
        })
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

/// How far a call gets without running the function's body. It holds no `R`, which need not be `Send`.
#[derive(Debug)]
pub enum Begun<R> {
    /// It has its value.
    Served(Served<R>),
    /// It must run the body.
    Load(Turn<R>),
}

/// A call's value, which may be due to be loaded again.
pub struct Served<R> {
    row: Row,
    due: Option<Box<Refresh>>,
    conversion: Conversion<R>,
}

impl<R> Served<R> {
    /// What the call returns.
    pub fn returned(self) -> R {
        (self.conversion.from_row)(self.row)
    }

    /// [`returned`](Self::returned), but if the value is due, `reload` is run in the background.
    pub fn refreshed_by(mut self, reload: impl FnOnce() -> Reload<R>) -> R
    where
        R: 'static,
    {
        if let Some(refresh) = self.due.take() {
            let into_row = self.conversion.into_row;
            let content = move |returned| Ok(Content::Row(into_row(returned).or(Err(FAILED))?));
            lending::refresh(*refresh, reload().map(content));
        }
        self.returned()
    }
}

/// A call's turn to run the body.
pub struct Turn<R> {
    turn: lending::Turn,
    conversion: Conversion<R>,
}

impl<R> Turn<R> {
    /// Runs the body, and stores its value. No error is held across an `await`, so none need be `Send`.
    pub async fn run(mut self, body: impl Future<Output = R>) -> R {
        let into_row = self.conversion.into_row;
        let row = match into_row(self.turn.load(body).await) {
            Ok(row) => row,
            Err(failed) => {
                self.turn.abandon();
                return failed;
            }
        };
        self.store(row).await
    }

    /// [`run`](Self::run), but a stale value may be served in place of the body's error.
    pub async fn run_or_fall_back(mut self, body: impl Future<Output = R>) -> R {
        let Conversion { into_row, from_row } = self.conversion;
        match into_row(self.turn.load(body).await) {
            Ok(row) => self.store(row).await,
            Err(failed) => match self.turn.fall_back().await {
                Some(Content::Row(stale)) => from_row(stale),
                _ => failed,
            },
        }
    }

    async fn store(self, mut row: Row) -> R {
        if let Some(Content::Row(as_stored)) = self.turn.store(Content::Row(row.clone())).await {
            row = as_stored;
        }
        (self.conversion.from_row)(row)
    }
}

impl<R> fmt::Debug for Function<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Function")
            .field(&self.engine.name())
            .finish()
    }
}

impl<R> fmt::Debug for Served<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Served")
    }
}

impl<R> fmt::Debug for Turn<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Turn")
    }
}
