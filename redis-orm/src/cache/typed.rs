//! Reads in terms of keys and values, for annotated types and value caches alike.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::sync::Arc;

use futures_util::FutureExt;
use tracing::{Instrument, debug_span};

use super::engine::{Content, Engine, Loader, Look, Slot};
use crate::Result;
use crate::base::error::BoxError;

/// Why a row that the origin gave is refused. Caching it would put it out of its invalidations' reach.
pub(super) const OTHER_KEY: &str = "it returned a row under another key, or one row twice";

impl Engine {
    /// The content of one slot. `load` is called at most once.
    pub(super) async fn get<F>(
        self: &Arc<Self>,
        slot: Slot,
        load: impl FnOnce() -> F + Send,
    ) -> Result<Content>
    where
        F: Future<Output = Result<Content, BoxError>> + Send,
    {
        let span = debug_span!("cache.get", cache = self.name());
        if let Some(content) = self.recall(&slot) {
            return Ok(content);
        }
        let read = async {
            let look = match self.look(&slot).await {
                Look::Hit(content) => return Ok(content),
                look => look,
            };
            let mut load = Some(load);
            let load: &mut Loader<'_> = &mut move |_| {
                let load = load.take().expect("a slot is loaded once");
                load().map(|content| Ok(vec![content?])).boxed()
            };
            let mut found =
                Box::pin(self.resolve(std::slice::from_ref(&slot), vec![look], load)).await?;
            Ok(found.swap_remove(0))
        };
        // Boxed, so that a hit in memory does not pay for moving it.
        Box::pin(read.instrument(span)).await
    }

    /// The values that exist. `load` is called again only to take over from a reader that failed.
    pub(super) async fn get_many<K, V, F>(
        self: &Arc<Self>,
        keys: Vec<K>,
        slot: impl Fn(&K) -> Result<Slot> + Send,
        mut load: impl FnMut(Vec<K>) -> F + Send,
    ) -> Result<HashMap<K, Arc<V>>>
    where
        K: Clone + Eq + Hash + Send + Sync,
        V: Send + Sync + 'static,
        F: Future<Output = Result<Vec<(K, V)>, BoxError>> + Send,
    {
        let span = debug_span!("cache.get_many", cache = self.name(), keys = keys.len());
        self.check_batch(keys.len())?;
        let slots = keys.iter().map(slot).collect::<Result<Vec<_>>>()?;
        let looks = self.look_at_all(&slots).instrument(span.clone()).await;

        let mut values = HashMap::with_capacity(keys.len());
        let (mut missed, mut missed_slots, mut missed_looks, mut seen) =
            (Vec::new(), Vec::new(), Vec::new(), HashSet::new());
        for ((key, slot), look) in keys.into_iter().zip(slots).zip(looks) {
            match look {
                Look::Hit(content) => values.extend(content.into_row().map(|value| (key, value))),
                look if seen.insert(slot.clone()) => {
                    missed.push(key);
                    missed_slots.push(slot);
                    missed_looks.push(look);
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
        let found = self
            .resolve(&missed_slots, missed_looks, load)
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
