//! Calling the waiters of a limit, and watching it for those that are parked.

use std::time::Duration;

use futures_util::future::try_join_all;

use super::limit::LimitAction;
use crate::Result;
use crate::base::key::unescape_text;
use crate::conn::{Script, script};
use crate::workflow::store::constants::{CalledCode, linked};
use crate::workflow::store::handle::Store;
use crate::workflow::store::lane::LaneName;
use crate::workflow::store::limit::{Limit, Waiter};
use crate::workflow::types::{RunId, WorkerInfo};

script! {
    static UNPARK = linked(Script::tidies("workflow/store/scripts/unpark.lua"));
    static REWATCH = linked(Script::tidies("workflow/store/scripts/rewatch.lua"));
}

/// A run takes its place at a limit just before it is stored. It keeps that place for this long without being found.
const STORED_WITHIN: Duration = Duration::from_secs(5);

/// A watch that a sweep has taken. If its taker dies, it is soon due again.
pub(crate) struct Watch {
    pub(super) name: String,
    pub(super) time: String,
}

impl Store {
    /// Queues the parked ones of these waiters. Any that will not come loses its place, and the next is called.
    /// With `thoroughly`, so does one that no live worker serves.
    pub(crate) async fn call_waiters(
        &self,
        limit: &Limit,
        mut called: Vec<Waiter>,
        thoroughly: bool,
    ) -> Result<()> {
        while !called.is_empty() {
            let coming =
                try_join_all(called.iter().map(|waiter| self.unpark(waiter, thoroughly))).await?;
            let mut coming = coming.into_iter();
            called.retain(|_| coming.next() == Some(false));
            if !called.is_empty() {
                called = self
                    .limit(limit, LimitAction::Forget(&called))
                    .await?
                    .called;
            }
        }
        Ok(())
    }

    /// Gives whether the waiter is on its way to its limit.
    async fn unpark(&self, waiter: &Waiter, thoroughly: bool) -> Result<bool> {
        let Some((stem, lane, task)) = waiter.parts() else {
            return Ok(false);
        };
        let (code, workflow): (String, String) = self
            .run(self.on_key(&UNPARK, stem).arg((task, lane)))
            .await?;
        Ok(match CalledCode::from_code(&code) {
            Some(CalledCode::Queued) if thoroughly => {
                let (workflow, lane) = (unescape_text(&workflow), LaneName::parse(lane));
                let (queue, graph) = lane
                    .map(|lane| (unescape_text(lane.queue), lane.fingerprint))
                    .unwrap_or_default();
                let serves = |worker: &WorkerInfo| worker.serves(&workflow, graph, &queue);
                let keys = self
                    .keys()
                    .at(stem.split_once('}').map_or("", |(_, path)| path));
                self.workers_of(&keys).await?.iter().any(serves)
            }
            Some(CalledCode::Queued | CalledCode::Running) => true,
            Some(CalledCode::Unknown) => {
                let id = task
                    .get(..RunId::LEN)
                    .and_then(|id| id.parse::<RunId>().ok());
                let age = |id: RunId| {
                    id.created_at()
                        .elapsed()
                        .unwrap_or_else(|early| early.duration())
                };
                id.is_some_and(|id| age(id) < STORED_WITHIN)
            }
            Some(CalledCode::Gone) | None => false,
        })
    }

    /// Calls the waiters that the passing of time lets through, and sets when to do so again.
    pub(crate) async fn watch_limit(&self, partition: u8, watch: Watch) -> Result<()> {
        let rewatch = |wait: Option<u64>| {
            self.run::<()>(self.on_partition(&REWATCH, partition).arg((
                &watch.name,
                &watch.time,
                wait,
            )))
        };
        let Some(limit) = Limit::read(&watch.name) else {
            return rewatch(None).await;
        };
        let reply = self
            .limit(&limit, LimitAction::Watch(&self.stem(partition)))
            .await?;
        tokio::try_join!(
            rewatch(reply.watch_in),
            self.call_waiters(&limit, reply.called, true)
        )
        .map(drop)
    }
}
