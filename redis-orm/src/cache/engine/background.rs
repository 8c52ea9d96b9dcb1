//! Loads that no caller waits for: those that refresh a hit, and those whose caller has gone.
//!
//! Both are bounded. Past the bound, a hit is not refreshed yet, and a load ends with its caller.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, ready};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::OwnedSemaphorePermit;
use tracing::{Instrument, debug_span};

use super::locks::Waiter;
use super::lookup::Lookup;
use super::miss::{self, Loader};
use super::state::Engine;
use crate::Result;
use crate::cache::schema::Content;
use crate::cache::store::acquire::Seen;
use crate::cache::store::address::Address;

/// The right to refresh some entries, which no other task of this process is refreshing.
pub(crate) struct Refresh {
    engine: Arc<Engine>,
    addresses: Vec<Address>,
    /// The position of each entry to refresh, and what was seen there.
    due: Vec<(usize, Seen)>,
    locks: Vec<Waiter<()>>,
    permits: [OwnedSemaphorePermit; 2],
}

impl Refresh {
    /// Turns each of the `lookups` that is due into a plain hit, and claims those that it can.
    pub(super) fn claim(
        engine: &Arc<Engine>,
        addresses: &[Address],
        lookups: &mut [Lookup],
    ) -> Option<Self> {
        let (mut due, mut locks) = (Vec::new(), Vec::new());
        for (at, lookup) in lookups.iter_mut().enumerate() {
            *lookup = match std::mem::replace(lookup, Lookup::Down) {
                Lookup::Due(content, seen) => {
                    let mut lock = engine.shared.refreshing.join(addresses[at].id());
                    if lock.try_lock() {
                        due.push((at, seen));
                        locks.push(lock);
                    }
                    Lookup::Hit(content)
                }
                other => other,
            };
        }
        if due.is_empty() {
            return None;
        }
        let permit = engine.shared.refresh_permits.clone().try_acquire_owned();
        Some(Self {
            permits: [permit.ok()?, engine.background_permit()?],
            engine: engine.clone(),
            addresses: addresses.to_vec(),
            due,
            locks,
        })
    }

    /// Loads the entries again in a task of their own.
    pub(super) fn spawn(self, mut load: Loader<'static>) {
        let span = debug_span!("cache.refresh", cache = self.engine.name());
        let refresh = async move {
            let engine = &self.engine;
            let reload = miss::reload(engine, &self.addresses, self.due, &mut load);
            let refreshed = tokio::time::timeout(engine.patience(), reload).await;
            drop(self.permits);
            // If another process is at it or the origin is failing, the next hits do not ask at once.
            if refreshed != Ok(true) {
                tokio::time::sleep(engine.renewal()).await;
            }
            drop(self.locks);
        };
        tokio::spawn(refresh.instrument(span));
    }
}

/// A reader's way through its misses, which goes on in a task if it is dropped once it has begun
/// to load under a lease.
pub(super) struct Outliving {
    engine: Arc<Engine>,
    work: Option<BoxFuture<'static, Result<Vec<Content>>>>,
    is_loading: Arc<AtomicBool>,
}

impl Outliving {
    pub(super) fn new(
        engine: &Arc<Engine>,
        addresses: Vec<Address>,
        lookups: Vec<Lookup>,
        mut load: Loader<'static>,
    ) -> Self {
        let is_loading = Arc::new(AtomicBool::new(false));
        let (own, flag) = (engine.clone(), is_loading.clone());
        let work = async move { miss::resolve(&own, &addresses, lookups, &mut load, &flag).await };
        Self {
            engine: engine.clone(),
            work: Some(work.in_current_span().boxed()),
            is_loading,
        }
    }
}

impl Future for Outliving {
    type Output = Result<Vec<Content>>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let work = self.work.as_mut().expect("it is not polled after its end");
        let found = ready!(work.poll_unpin(context));
        self.work = None;
        Poll::Ready(found)
    }
}

impl Drop for Outliving {
    fn drop(&mut self) {
        if self.is_loading.load(Relaxed)
            && !std::thread::panicking()
            && let Some(work) = self.work.take()
            && let Some(permit) = self.engine.background_permit()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(work.map(move |_| drop(permit)));
        }
    }
}
