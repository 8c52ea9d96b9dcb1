//! Reads whose caller runs the load itself, so that the load need not be `Send` and its error
//! stays its own. Cached functions read this way.
//!
//! The engine is given a stand-in for a loader. When it calls that, the caller gets its [`Turn`].

use std::pin::pin;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Either, select};
use tokio::sync::oneshot;
use tracing::{Instrument, debug_span};

use super::background::Refresh;
use super::lookup::{self, Lookup};
use super::nesting::Enclosing;
use super::read::{self, Source};
use super::state::Engine;
use super::stats::Event;
use crate::base::error::BoxError;
use crate::cache::schema::Content;
use crate::cache::store::address::Address;
use crate::{Error, Result};

pub(crate) enum Begun {
    /// No load is needed now. With a `Refresh`, one is due in the background.
    Served(Content, Option<Box<Refresh>>),
    Load(Turn),
}

/// The caller's turn to load. If it is dropped, another reader takes over.
#[derive(Default)]
pub(crate) struct Turn(Option<Box<Waiting>>);

/// A read that waits for its caller's load.
struct Waiting {
    engine: Arc<Engine>,
    read: BoxFuture<'static, Result<Content>>,
    inside: Enclosing,
    answer: oneshot::Sender<Result<Content, BoxError>>,
}

/// Reads one entry, as far as that can be done without a load. It does not fail: if the cache
/// cannot be used, the caller gets a turn whose value goes nowhere.
pub(crate) async fn begin(engine: Arc<Engine>, address: Result<Address>) -> Begun {
    let address = match address {
        Ok(address) => address,
        Err(error) => return without_cache(&engine, &error),
    };
    if let Some(content) = lookup::in_memory(&engine, &address) {
        return Begun::Served(content, None);
    }
    let span = debug_span!("cache.get", cache = engine.name());
    let read = async {
        let mut lookups = [lookup::one(&engine, &address).await];
        let refresh = Refresh::claim(&engine, std::slice::from_ref(&address), &mut lookups);
        match lookups {
            [Lookup::Hit(content)] => Begun::Served(content, refresh.map(Box::new)),
            [lookup] => Box::pin(wait_for_turn(engine, address, lookup)).await,
        }
    };
    Box::pin(read.instrument(span)).await
}

async fn wait_for_turn(engine: Arc<Engine>, address: Address, lookup: Lookup) -> Begun {
    let ((call, called), (answer, answered)) = (oneshot::channel(), oneshot::channel());
    let stand_in = read::load_one(async move {
        let _ = call.send(Enclosing::current());
        answered.await?
    });
    let own = engine.clone();
    let read =
        async move { read::resolve_one(&own, address, lookup, Source::Caller(stand_in)).await };
    let read = match select(read.boxed(), called).await {
        Either::Left((found, _)) => found,
        Either::Right((Err(_), read)) => read.await,
        Either::Right((Ok(inside), read)) => {
            return Begun::Load(Turn(Some(Box::new(Waiting {
                engine,
                read,
                inside,
                answer,
            }))));
        }
    };
    match read {
        Ok(content) => Begun::Served(content, None),
        // Another caller's load failed, with an error that only that caller can be given.
        Err(Error::Origin { .. }) => Begun::Load(Turn::default()),
        Err(error) => without_cache(&engine, &error),
    }
}

fn without_cache(engine: &Engine, error: &Error) -> Begun {
    warn(engine, error);
    Begun::Load(Turn::default())
}

fn warn(engine: &Engine, error: &Error) {
    engine.count(Event::Error);
    tracing::warn!(cache = engine.name(), %error, "the call is not cached");
}

impl Turn {
    /// Runs the load, and keeps the lease alive meanwhile.
    pub(crate) async fn load<F: Future>(&mut self, load: F) -> F::Output {
        let Some(waiting) = &mut self.0 else {
            return load.await;
        };
        let mut load = pin!(waiting.inside.clone().around(load));
        tokio::select! {
            biased;
            outcome = &mut load => return outcome,
            _ = &mut waiting.read => {}
        }
        self.0 = None;
        load.await
    }

    /// Stores what was loaded, and gives what a hit on it will, if the cache could be used.
    pub(crate) async fn store(self, content: Content) -> Option<Content> {
        let waiting = self.0?;
        let _ = waiting.answer.send(Ok(content));
        let stored = waiting.read.await;
        stored
            .inspect_err(|error| warn(&waiting.engine, error))
            .ok()
    }

    /// Ends a load that failed, and gives the value that may be served in its place.
    pub(crate) async fn fall_back(self) -> Option<Content> {
        let waiting = self.0?;
        let _ = waiting.answer.send(Err(FAILED.into()));
        waiting.read.await.ok()
    }

    /// Ends a load that failed, without waiting for Redis.
    pub(crate) fn abandon(self) {
        if let Some(waiting) = self.0 {
            waiting.engine.count(Event::Error);
        }
    }
}

/// Stands for an error that the engine is not shown.
pub(crate) const FAILED: &str = "the function gave an error";

/// Runs `load` in the background, for a hit that was due.
pub(crate) fn refresh(
    refresh: Refresh,
    load: impl Future<Output = Result<Content, BoxError>> + Send + 'static,
) {
    refresh.spawn(read::load_one(load));
}
