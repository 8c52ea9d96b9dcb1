//! The coordinator's calls to limits. None is repeated if it fails: a permit lapses with its lease, and a
//! limit that has waiters is watched.

use tokio::time::Instant;

use super::Coordinator;
use crate::Result;
use crate::workflow::store::{Limit, Waiter, Watch};

impl Coordinator {
    fn run_errand(&mut self, errand: impl Future<Output = Result<Option<u64>>> + 'static) {
        self.errands.push(Box::pin(errand));
    }

    /// Renews a claim's permit. That follows each renewal of its lease, so the permit outlasts the lease.
    pub(super) fn renew_permit(&mut self, claim: u64) {
        if let Some(permit) = self.running.permit(claim) {
            let (store, lease) = (self.caller.store.clone(), self.caller.settings.lease);
            self.run_errand(
                async move { Ok((!permit.renew(&store, lease).await?).then_some(claim)) },
            );
        }
    }

    /// Takes in an errand's end, which is the number of a claim if that has lost its permit.
    pub(super) fn end_errand(&mut self, ended: Result<Option<u64>>) {
        let now = Instant::now();
        match ended {
            Ok(None) => {}
            Ok(Some(claim)) => self.running.signal(claim, now + self.caller.settings.grace),
            Err(error) => {
                tracing::warn!(%error, "worker's call to a limit failed");
                self.running.note_outage(now);
            }
        }
    }

    pub(super) fn release_permit(&mut self, claim: u64) {
        if let Some(permit) = self.running.permit(claim) {
            let store = self.caller.store.clone();
            self.run_errand(async move { permit.release(&store).await.map(|()| None) });
        }
    }

    pub(super) fn call_waiters(&mut self, limit: Limit, waiters: Vec<Waiter>) {
        let store = self.caller.store.clone();
        self.run_errand(async move {
            store
                .call_waiters(&limit, waiters, false)
                .await
                .map(|()| None)
        });
    }

    /// Does the watch that a sweep of the partition with this id has taken.
    pub(super) fn watch_limit(&mut self, id: u64, watch: Watch) {
        let (store, number) = (self.stores[&id].calls.clone(), self.partition(id).number);
        self.run_errand(async move { store.watch_limit(number, watch).await.map(|()| None) });
    }
}
