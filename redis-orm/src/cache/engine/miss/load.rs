//! Calling the origin for a reader's misses, and storing or sharing what it gives.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use futures_util::future::{join, join_all};
use tokio::sync::SemaphorePermit;
use tokio::time::timeout;

use super::{Misses, Unleased};
use crate::Result;
use crate::cache::engine::encoding::{as_if_stored, encode};
use crate::cache::engine::holder::Holder;
use crate::cache::engine::lookup::{self, Lookup};
use crate::cache::engine::nesting::Enclosing;
use crate::cache::engine::origin_call::{contained, renewing};
use crate::cache::engine::state::{Engine, SharedLoad};
use crate::cache::engine::stats::Event;
use crate::cache::engine::versions::Versions;
use crate::cache::schema::Content;
use crate::cache::store::entry_call::EntryCall;
use crate::cache::store::renew::Renew;

impl Misses<'_, '_> {
    /// [`load_and_store`](Self::load_and_store), but if that fails and every entry has a value that
    /// may be served in its place, it takes those.
    pub(super) async fn load_or_fall_back(
        &mut self,
        holder: Holder,
        leased: Vec<usize>,
        unleased: Vec<Unleased>,
    ) -> Result<()> {
        let (engine, addresses) = (self.engine, self.addresses);
        let positions = positions(&leased, &unleased);
        let failure = match self.load_and_store(holder, leased, unleased).await {
            Err(failure) if !engine.schema.stale_if_error.is_zero() => failure,
            outcome => return outcome,
        };
        // What was there before the load may have been dropped since, or have grown too old.
        let again = |&at: &usize| lookup::again(engine, &addresses[at], None);
        let lookups = join_all(Vec::from_iter(positions.iter().map(again))).await;
        let mut stale = 0;
        for (at, lookup) in positions.into_iter().zip(lookups) {
            stale += usize::from(matches!(lookup, Lookup::Stale(..)));
            self.found[at] = match lookup {
                Lookup::Hit(content) | Lookup::Due(content, _) | Lookup::Stale(content, _) => {
                    content
                }
                Lookup::Miss(_) | Lookup::Down => return Err(failure),
            };
        }
        (0..stale).for_each(|_| engine.count(Event::Stale));
        tracing::warn!(error = %failure, "serving what was cached before");
        Ok(())
    }

    /// Makes one call to the origin, for the leased entries and the unleased, and stores the former.
    pub(super) async fn load_and_store(
        &mut self,
        mut holder: Holder,
        leased: Vec<usize>,
        unleased: Vec<Unleased>,
    ) -> Result<()> {
        let (engine, lease_ms) = (self.engine, self.engine.lease_terms().lease_ms);
        self.is_loading.store(!leased.is_empty(), Relaxed);
        let pin = || Versions::pin(engine, &holder.addresses);
        let renew = move |entry: EntryCall<'_>| Renew { entry, lease_ms }.request();
        let versions = pin().await;
        let loaded = renewing(
            self.load_and_share(&leased, unleased),
            engine.renewal(),
            || join(holder.send_for_each(renew), pin()),
        )
        .await;
        if loaded.is_err() && engine.schema.reloads() {
            holder.give_up().await;
        }
        loaded?;

        let encode = |&at: &usize| {
            let (address, content) = (&self.addresses[at], &mut self.found[at]);
            encode(engine, address, content, holder.token(), &versions)
        };
        let values = leased.iter().map(encode).collect::<Result<Vec<_>>>()?;
        if let Err(error) = holder.finish(&values).await {
            engine.tolerate(&error);
        }
        self.is_loading.store(false, Relaxed);
        Ok(())
    }

    /// Calls the origin, and leaves what it gave for the readers that wait for the unleased entries.
    async fn load_and_share(&mut self, leased: &[usize], unleased: Vec<Unleased>) -> Result<()> {
        let (engine, addresses) = (self.engine, self.addresses);
        let positions = positions(leased, &unleased);
        let permit = permit_for(engine, &self.enclosing, &unleased).await;
        let started = Instant::now();
        let call = async {
            let loading = Vec::from_iter(positions.iter().map(|&at| &addresses[at]));
            let inside =
                self.enclosing
                    .and_load(&engine.shared.keys, &loading, unleased.is_empty())?;
            engine.count(Event::Load);
            inside.around((self.load)(positions.clone())).await
        };
        let loaded = contained(engine.schema.load_timeout, call).await;
        drop(permit);
        let loaded =
            loaded.map_err(|source| engine.origin_error(Some(&addresses[positions[0]]), source));
        let loaded = loaded.map(|contents| {
            for (&at, content) in positions.iter().zip(contents) {
                self.found[at] = content;
            }
        });
        for Unleased { at, waiter, .. } in unleased {
            as_if_stored(engine, &mut self.found[at]);
            let outcome = loaded.clone().map(|()| self.found[at].clone());
            // A batch may have failed for another key, and another loader may have what this one lacks.
            let holds_for_others = match outcome {
                Err(_) => positions.len() == 1,
                Ok(Content::Absent) => !engine.schema.missing_ttl.is_zero(),
                Ok(_) => true,
            };
            if let Some(waiter) = waiter.filter(|_| holds_for_others) {
                let handle = engine.id();
                waiter.leave(Some(SharedLoad {
                    started,
                    outcome,
                    handle,
                }));
            }
        }
        loaded
    }
}

fn positions(leased: &[usize], unleased: &[Unleased]) -> Vec<usize> {
    let unleased = unleased.iter().map(|entry| entry.at);
    leased.iter().copied().chain(unleased).collect()
}

/// Waits until the origin may be asked for these entries. The loads that have the permits may be
/// waiting for this very read, so after a while it goes on without one.
async fn permit_for<'a>(
    engine: &'a Engine,
    enclosing: &Enclosing,
    unleased: &[Unleased],
) -> Option<SemaphorePermit<'a>> {
    if unleased.iter().all(|entry| entry.waiter.is_none()) {
        return None;
    }
    let permit = engine.shared.unleased_permits.acquire();
    let patience = match enclosing.is_empty() {
        true => engine.patience(),
        false => engine.shared.lease,
    };
    timeout(patience, permit).await.ok()?.ok()
}
