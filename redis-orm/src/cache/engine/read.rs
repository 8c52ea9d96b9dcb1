//! Reads in terms of keys and values, for annotated types and value caches alike.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::sync::Arc;

use futures_util::FutureExt;
use tracing::{Instrument, debug_span};

use super::lookup::{self, Lookup};
use super::miss::{Loader, resolve};
use super::state::Engine;
use crate::Result;
use crate::base::error::BoxError;
use crate::cache::schema::Content;
use crate::cache::store::address::Address;

/// Why a row that the origin gave is refused. Caching it would put it out of its invalidations' reach.
pub(crate) const OTHER_KEY: &str = "it returned a row under another key, or one row twice";

/// The content of one entry. `load` is called at most once.
pub(crate) async fn get<F>(
    engine: &Arc<Engine>,
    address: Address,
    load: impl FnOnce() -> F + Send,
) -> Result<Content>
where
    F: Future<Output = Result<Content, BoxError>> + Send,
{
    let span = debug_span!("cache.get", cache = engine.name());
    if let Some(content) = lookup::in_memory(engine, &address) {
        return Ok(content);
    }
    let read = async {
        let lookup = match lookup::one(engine, &address).await {
            Lookup::Hit(content) => return Ok(content),
            lookup => lookup,
        };
        let mut load = Some(load);
        let load: &mut Loader<'_> = &mut move |_| {
            let load = load.take().expect("an entry is loaded once");
            load().map(|content| Ok(vec![content?])).boxed()
        };
        let mut found = Box::pin(resolve(
            engine,
            std::slice::from_ref(&address),
            vec![lookup],
            load,
        ))
        .await?;
        Ok(found.swap_remove(0))
    };
    // Boxed, so that a hit in memory does not pay for moving it.
    Box::pin(read.instrument(span)).await
}

/// The values that exist. `load` is called again only to take over from a reader that failed.
pub(crate) async fn get_many<K, V, F>(
    engine: &Arc<Engine>,
    keys: Vec<K>,
    address: impl Fn(&K) -> Result<Address> + Send,
    mut load: impl FnMut(Vec<K>) -> F + Send,
) -> Result<HashMap<K, Arc<V>>>
where
    K: Clone + Eq + Hash + Send + Sync,
    V: Send + Sync + 'static,
    F: Future<Output = Result<Vec<(K, V)>, BoxError>> + Send,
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

    let wanted = &missed;
    let load: &mut Loader<'_> = &mut move |positions| {
        let keys: Vec<_> = positions.into_iter().map(|at| wanted[at].clone()).collect();
        load(keys.clone())
            .map(move |rows| in_order(&keys, rows?))
            .boxed()
    };
    let found = resolve(engine, &missed_addresses, missed_lookups, load)
        .instrument(span)
        .await?;
    values.extend(
        missed
            .iter()
            .zip(found)
            .filter_map(|(key, content)| Some((key.clone(), content.into_row()?))),
    );
    Ok(values)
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
