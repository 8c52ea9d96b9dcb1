//! Acting on all the runs that match a query.

use std::time::Duration;

use futures_util::future::try_join_all;
use tracing::{Instrument, debug_span};

use super::list::Runs;
use crate::Result;
use crate::workflow::store::{Control, Store, if_found};
use crate::workflow::types::{RunId, RunStatus};

/// How many runs one step lists and acts on.
const STEP: usize = 100;

/// Each of these acts on every run that matches the filters, whatever the [`limit`](Runs::limit), a few at a time
/// and oldest first, so parents come before their children. A run that is created meanwhile is left alone, and one whose status changes meanwhile may or
/// may not be acted on. Each gives how many runs it changed, but for children that it reached through their parents. After an error, call it again.
impl Runs {
    /// Resumes those that are failed or stopped.
    pub async fn resume(&self) -> Result<u64> {
        self.act(None).await
    }

    /// Stops those that have not ended.
    pub async fn stop(&self) -> Result<u64> {
        self.act(Some(Control::Stop)).await
    }

    /// Deletes them.
    pub async fn delete(&self) -> Result<u64> {
        self.act(Some(Control::Delete)).await
    }

    /// Does to each as [`Run::expire`](crate::Run::expire) does.
    pub async fn expire(&self, ttl: Duration) -> Result<u64> {
        self.act(Some(Control::Expire(ttl))).await
    }

    /// With no `control`, it resumes.
    async fn act(&self, control: Option<Control>) -> Result<u64> {
        async {
            let (store, mut rest, mut changed) = (Store::open(&self.db).await?, self.clone(), 0);
            let Some(newest) = self.ids(&store, 1).await?.pop() else {
                return Ok(0);
            };
            (rest.filter.below, rest.filter.oldest_first) = (Some(newest.next()), true);
            loop {
                let ids = rest.ids(&store, STEP).await?;
                let Some(&last) = ids.last() else {
                    return Ok(changed);
                };
                let changes =
                    try_join_all(ids.into_iter().map(|id| change(&store, id, control))).await?;
                changed += changes.into_iter().map(u64::from).sum::<u64>();
                rest.filter.from = Some(last.next());
            }
        }
        .instrument(debug_span!("runs.act"))
        .await
    }
}

/// Gives whether the run was changed.
async fn change(store: &Store, id: RunId, control: Option<Control>) -> Result<bool> {
    let resumable = [RunStatus::Failed, RunStatus::Stopped];
    let before = if_found(match control {
        Some(control) => store.control(id, control).await,
        None => store.resume(id, &resumable).await,
    })?;
    Ok(before.is_some_and(|before| match control {
        Some(Control::Stop) => !before.has_ended(),
        Some(_) => true,
        None => resumable.contains(&before),
    }))
}
