//! The permits that a worker's jobs hold under their limits.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::Result;
use crate::workflow::store::{Limit, LimitAction, Store};

/// A permit that a job has asked for. The coordinator renews it, and gives it back once the job's future is gone.
pub(super) struct Permit {
    pub(super) limit: Limit,
    pub(super) holder: String,
    pub(super) is_granted: AtomicBool,
}

impl Permit {
    /// Gives whether it may still be used.
    pub(super) async fn renew(&self, store: &Store, lease: Duration) -> Result<bool> {
        if !self.is_granted.load(Ordering::Relaxed) {
            return Ok(true);
        }
        let renew = LimitAction::Renew {
            holder: &self.holder,
            lease,
        };
        Ok(store.limit(&self.limit, renew).await?.has_permit)
    }

    /// Gives it back, and calls whoever is next.
    pub(super) async fn release(&self, store: &Store) -> Result<()> {
        let reply = store
            .limit(
                &self.limit,
                LimitAction::Release {
                    holder: &self.holder,
                },
            )
            .await?;
        store.call_waiters(&self.limit, reply.called, false).await
    }
}
