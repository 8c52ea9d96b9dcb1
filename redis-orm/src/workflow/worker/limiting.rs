//! Getting a job past its limit.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::claim::Claim;
use super::message::Message;
use super::permit::Permit;
use crate::workflow::define::JobResult;
use crate::workflow::store::{LimitAction, TaskReply, Verdict};

impl Claim {
    /// Gets the job's permit, if it has a limit. If the job must wait for one, it gives the verdict that parks it.
    pub(super) async fn pass_limit(&self, key: &str) -> JobResult<Option<Verdict>> {
        let store = &self.source.store;
        let Some(limit) = store.limit_of(&self.graph.definition, self.task.position, key) else {
            return Ok(None);
        };
        // It is noted first, so that it is given back even if the job is dropped while it asks.
        let permit = Arc::new(Permit {
            limit,
            holder: store.new_holder(&self.task),
            is_granted: AtomicBool::new(false),
        });
        *self.permit.lock() = Some(permit.clone());
        let limit = &permit.limit;
        let (has_asked, lease) = (AtomicBool::new(false), self.worker.lease);
        let asking = || async {
            // It is asked again only after an outage.
            let is_patient =
                has_asked.swap(true, Ordering::Relaxed) || self.worker.met_outage_within(lease);
            let holder = &permit.holder;
            let acquire = LimitAction::Acquire {
                holder,
                lease,
                is_patient,
            };
            store.limit(limit, acquire).await.map(TaskReply::Wanted)
        };
        let reply = self
            .stopwatch
            .paused_during(self.until_answered(asking))
            .await?;
        if !reply.called.is_empty() {
            let _ = self
                .worker
                .coordinator
                .send(Message::Called(limit.clone(), reply.called));
        }
        if reply.has_permit {
            permit.is_granted.store(true, Ordering::Relaxed);
            return Ok(None);
        }
        *self.permit.lock() = None;
        Ok(Some(Verdict::Parked(
            reply.watch_in.unwrap_or_default(),
            limit.clone(),
        )))
    }
}
