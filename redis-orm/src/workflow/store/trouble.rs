//! Reading a job's count of recoverable errors, and its items that wait for a retry.

use std::collections::BTreeSet;
use std::ops::Range;

use futures_util::future::try_join_all;

use super::constants::PageOf;
use super::job::StoredJob;
use super::lane::{LaneKind, LaneName};
use crate::base::key::escape;
use crate::conn::{Cursor, Request};
use crate::workflow::types::{ItemMonitor, JobState, limits};
use crate::{Error, Result};

impl StoredJob<'_> {
    pub(crate) async fn occurrence_count(self) -> Result<u64> {
        let stem = self.store.stem(self.store.partition_of_run(self.run));
        let key = format!("{stem}:run:{}:errors:{}", self.run, self.position);
        let count = Request::read(redis::Cmd::llen(key));
        self.store.redis().send(count).await
    }

    pub(crate) async fn retrying_items(self, range: Range<usize>) -> Result<Vec<ItemMonitor>> {
        Error::check_size(range.len(), limits::PAGE, || "a page".to_owned())?;
        let positions = self.delayed_items().await?.into_iter();
        let positions = positions.skip(range.start).take(range.len());
        let reads = Vec::from_iter(positions.map(|at| self.items(PageOf::Items, at..at + 1)));
        let items = try_join_all(reads).await?.into_iter().flatten();
        Ok(items
            .filter(|item| item.job.state == JobState::Pending)
            .collect())
    }

    /// The positions of its items that are in the lane of delayed tasks.
    async fn delayed_items(self) -> Result<BTreeSet<usize>> {
        let (store, run) = (self.store, self.run);
        let priority = store.summary(run).await?.priority;
        let lane = LaneName {
            kind: LaneKind::Delayed,
            fingerprint: &self.definition.fingerprint,
            queue: &escape(&self.definition.graph.jobs[self.position].queue),
            priority,
        };
        let stem = store.stem(store.partition_of_run(run));
        let (key, ours) = (
            format!("{stem}:lane:{}", lane.join()),
            format!("{run}{}.", self.position),
        );
        let (mut positions, mut cursor) = (BTreeSet::new(), Cursor::default());
        loop {
            let scan = store
                .redis()
                .scan_key("ZSCAN", &key, &mut cursor, limits::PAGE);
            let (tasks, is_last): (Vec<(String, f64)>, _) = scan.await?;
            for (task, _) in tasks {
                positions.extend(
                    task.strip_prefix(&ours)
                        .and_then(|at| at.parse::<usize>().ok()),
                );
            }
            if is_last {
                return Ok(positions);
            }
        }
    }
}
