//! Reads in terms of keys and values, for annotated types and value caches alike.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use futures_util::{FutureExt, TryFutureExt};
use tracing::{Instrument, debug_span};

use super::background::{Outliving, Refresh};
use super::lookup::{self, Lookup};
use super::miss::{self, Loader, Loading};
use super::state::Engine;
use crate::Result;
use crate::base::error::BoxError;
use crate::cache::schema::Content;
use crate::cache::store::address::Address;

/// Why a row that the origin gave is refused. Caching it would put it out of its invalidations' reach.
pub(crate) const OTHER_KEY: &str = "it returned a row under another key, or one row twice";

/// Where a read's misses are loaded from.
pub(crate) enum Source<'a> {
    /// A loader that borrows from its caller, and so ends with it.
    Caller(Loader<'a>),
    /// A loader that can outlive its caller, and refresh a hit.
    Origin(OriginLoader),
}

type OriginLoader = Arc<dyn Fn(Vec<usize>) -> Loading<'static> + Send + Sync>;

impl Source<'_> {
    /// An origin of one entry.
    pub(crate) fn origin<F>(load: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Content, BoxError>> + Send + 'static,
    {
        Self::Origin(Arc::new(move |_| load().map_ok(|one| vec![one]).boxed()))
    }
}

/// The loader of one entry.
pub(crate) fn load_one<'a>(
    load: impl Future<Output = Result<Content, BoxError>> + Send + 'a,
) -> Loader<'a> {
    let mut load = Some(load.map_ok(|one| vec![one]).boxed());
    Box::new(move |_| load.take().expect("an entry is loaded once"))
}

/// Loads those of `all` that are at some positions.
pub(crate) fn load_keys<'a, K, V, F>(
    all: &[K],
    positions: Vec<usize>,
    load: impl FnOnce(Vec<K>) -> F,
) -> Loading<'a>
where
    K: Clone + Eq + Hash + Send + 'a,
    V: Send + Sync + 'static,
    F: Future<Output = Result<Vec<(K, V)>, BoxError>> + Send + 'a,
{
    let keys = Vec::from_iter(positions.into_iter().map(|at| all[at].clone()));
    let rows = load(keys.clone());
    rows.map(move |rows| in_order(&keys, rows?)).boxed()
}

/// The content of one entry. `source` is called only if something is to be loaded.
pub(crate) async fn get<'a>(
    engine: &Arc<Engine>,
    address: Address,
    source: impl FnOnce() -> Source<'a> + Send,
) -> Result<Content> {
    let span = debug_span!("cache.get", cache = engine.name());
    if let Some(content) = lookup::in_memory(engine, &address) {
        return Ok(content);
    }
    let read = async {
        match lookup::one(engine, &address).await {
            Lookup::Hit(content) => Ok(content),
            lookup => Box::pin(resolve_one(engine, address, lookup, source())).await,
        }
    };
    // Boxed, so that a hit in memory does not pay for moving it.
    Box::pin(read.instrument(span)).await
}

/// The values that exist. `source` is given the keys that may need a load, and its loader their positions.
pub(crate) async fn get_many<'a, K, V>(
    engine: &Arc<Engine>,
    keys: Vec<K>,
    address: impl Fn(&K) -> Result<Address> + Send,
    source: impl FnOnce(Vec<K>) -> Source<'a> + Send,
) -> Result<HashMap<K, Arc<V>>>
where
    K: Clone + Eq + Hash + Send + Sync,
    V: Send + Sync + 'static,
{
    let span = debug_span!("cache.get_many", cache = engine.name(), keys = keys.len());
    engine.check_batch(keys.len())?;
    let addresses = keys.iter().map(address).collect::<Result<Vec<_>>>()?;
    let lookups = lookup::many(engine, &addresses)
        .instrument(span.clone())
        .await;

    let mut values = HashMap::with_capacity(keys.len());
    let (mut missed, mut missed_addresses, mut missed_lookups, mut seen) =
        (Vec::new(), Vec::new(), Vec::new(), HashSet::new());
    for ((key, address), lookup) in keys.into_iter().zip(addresses).zip(lookups) {
        match lookup {
            Lookup::Hit(content) => values.extend(content.into_row().map(|value| (key, value))),
            lookup if seen.insert(address.clone()) => {
                missed.push(key);
                missed_addresses.push(address);
                missed_lookups.push(lookup);
            }
            _ => {}
        }
    }
    if missed.is_empty() {
        return Ok(values);
    }

    let source = source(missed.clone());
    let found = resolve(engine, missed_addresses, missed_lookups, source)
        .instrument(span)
        .await?;
    let found = missed.into_iter().zip(found);
    values.extend(found.filter_map(|(key, content)| Some((key, content.into_row()?))));
    Ok(values)
}

pub(super) async fn resolve_one(
    engine: &Arc<Engine>,
    address: Address,
    lookup: Lookup,
    source: Source<'_>,
) -> Result<Content> {
    let found = resolve(engine, vec![address], vec![lookup], source);
    Ok(found.await?.swap_remove(0))
}

/// The content of each entry, given what a lookup found there.
async fn resolve(
    engine: &Arc<Engine>,
    addresses: Vec<Address>,
    mut lookups: Vec<Lookup>,
    source: Source<'_>,
) -> Result<Vec<Content>> {
    let origin = match source {
        Source::Origin(origin) => origin,
        Source::Caller(mut load) => {
            let is_loading = AtomicBool::new(false);
            return miss::resolve(engine, &addresses, lookups, &mut load, &is_loading).await;
        }
    };
    let loader = |origin: OriginLoader| Box::new(move |positions| origin(positions));
    if let Some(refresh) = Refresh::claim(engine, &addresses, &mut lookups) {
        refresh.spawn(loader(origin.clone()));
    }
    Outliving::new(engine, addresses, lookups, loader(origin)).await
}

fn in_order<K: Eq + Hash, V: Send + Sync + 'static>(
    keys: &[K],
    rows: Vec<(K, V)>,
) -> Result<Vec<Content>, BoxError> {
    let given = rows.len();
    let mut rows: HashMap<_, _> = rows.into_iter().collect();
    let distinct = rows.len() == given;
    let contents = keys
        .iter()
        .map(|key| Content::from_row(rows.remove(key)))
        .collect();
    if distinct && rows.is_empty() {
        Ok(contents)
    } else {
        Err(OTHER_KEY.into())
    }
}
