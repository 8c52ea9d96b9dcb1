//! Giving the first jobs of new runs their places at their limits.
//!
//! Workers race from claiming a job to asking for its permit. A place that is taken before the run is stored
//! keeps the jobs of one key in the order of their starts, whichever worker is faster.

use std::collections::HashMap;

use futures_util::future::try_join_all;

use crate::Result;
use crate::workflow::define::{Definition, NewRun};
use crate::workflow::store::{Begin, Limit, LimitAction, StartOptions, Store, Waiter};
use crate::workflow::types::{RunId, limits};

/// The waiters of each limit, in order.
pub(super) struct Places(HashMap<Limit, Vec<Waiter>>);

impl Places {
    /// The places of those first jobs that are ready as soon as their runs are stored.
    pub(super) fn of<'a>(
        store: &Store,
        definition: &Definition,
        options: &StartOptions,
        runs: impl IntoIterator<Item = (&'a RunId, &'a NewRun)>,
    ) -> Self {
        let mut places = HashMap::<_, Vec<_>>::new();
        let is_ready = !options.prepared && matches!(options.begin, Begin::Now);
        for (&id, run) in runs.into_iter().filter(|_| is_ready) {
            for (position, key) in &run.limit_keys {
                let limit = store.limit_of(definition, *position, key);
                if let Some(limit) =
                    limit.filter(|_| definition.graph.jobs[*position].delay_ms == 0)
                {
                    let waiter = store.future_waiter(id, definition, *position, options.priority);
                    places.entry(limit).or_default().push(waiter);
                }
            }
        }
        Self(places)
    }

    pub(super) async fn take(&self, store: &Store) -> Result<()> {
        let join = async |(limit, waiters): (&Limit, &Vec<Waiter>)| {
            for waiters in waiters.chunks(limits::SCRIPT_JOBS) {
                store.limit(limit, LimitAction::Join(waiters)).await?;
            }
            Ok(())
        };
        if self.0.is_empty() {
            return Ok(());
        }
        // Nothing of the runs is stored yet, so a place that is in doubt leaves no doubt about them.
        let joins: Vec<_> = self.0.iter().map(join).collect();
        Box::pin(try_join_all(joins)).await.map(drop)
    }

    /// Gives up the places of runs that were not stored. If that fails, the limits find out by themselves.
    pub(super) async fn give_up(&self, store: &Store) {
        for (limit, waiters) in &self.0 {
            if let Ok(reply) = store.limit(limit, LimitAction::Forget(waiters)).await {
                let _ = store.call_waiters(limit, reply.called, false).await;
            }
        }
    }
}
