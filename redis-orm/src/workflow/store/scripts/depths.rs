//! Measuring the lanes of one partition.

use std::collections::HashSet;
use std::sync::Arc;

use crate::Result;
use crate::base::key::unescape_text;
use crate::conn::{Script, script};
use crate::workflow::define::Definition;
use crate::workflow::store::constants::linked;
use crate::workflow::store::handle::{Store, if_found};
use crate::workflow::store::lane::{LaneKind, LaneName};
use crate::workflow::types::{JobKind, QueueDepth, limits};

script! {
    static DEPTHS = linked(Script::reads("workflow/store/scripts/depths.lua"));
    static ENTRIES = linked(Script::reads("workflow/store/scripts/entries.lua"));
}

/// A lane's name, its length, how many of its entries are due, and the time of the first.
type Measured = (String, u64, u64, u64);

/// How many jobs of a lane are due, how many are not, and since when the first has been.
#[derive(Default)]
struct Count {
    due: u64,
    later: u64,
    first: Option<u64>,
}

impl Store {
    /// The jobs in each lane of tasks, with its graph. It does not say whether a queue is served or paused.
    pub(crate) async fn depths(&self, partition: u8) -> Result<Vec<(Arc<Definition>, QueueDepth)>> {
        self.depths_of(partition, |_| true, u64::MAX).await
    }

    /// The same for the workflows that `is_wanted` takes. Past the first `most_read` entries of a lane, each counts as one job.
    pub(crate) async fn depths_of(
        &self,
        partition: u8,
        is_wanted: impl Fn(&str) -> bool,
        most_read: u64,
    ) -> Result<Vec<(Arc<Definition>, QueueDepth)>> {
        let (now, leftovers, lanes): (u64, u64, Vec<Measured>) =
            self.run(self.on_partition(&DEPTHS, partition)).await?;
        let mut depths = Vec::new();
        for (name, length, due, first) in lanes {
            let lane = LaneName::parse(&name)
                .filter(|lane| lane.kind.holds_tasks() || lane.kind == LaneKind::Parked);
            let Some(lane) = lane else { continue };
            let Some(definition) = if_found(self.definition(partition, lane.fingerprint).await)?
            else {
                continue;
            };
            let (graph, queue) = (&definition.graph, unescape_text(lane.queue));
            if !is_wanted(&graph.name) {
                continue;
            }
            // Entries are read only if some may stand for no job, or for many items.
            let fans_out = graph
                .jobs
                .iter()
                .any(|job| job.kind == JobKind::FanOut && job.queue == queue);
            let until = if fans_out || lane.kind == LaneKind::Suspects {
                Some(u64::MAX)
            } else {
                (lane.kind == LaneKind::Ready && first <= leftovers).then_some(leftovers)
            };
            let (mut count, read) = match until {
                Some(until) => {
                    self.count_entries(partition, &name, length.min(most_read), until, now)
                        .await?
                }
                None => (
                    Count {
                        first: Some(first),
                        ..Count::default()
                    },
                    0,
                ),
            };
            // The entries that are due come first.
            count.due += due.saturating_sub(read);
            count.later += length.saturating_sub(due.max(read));
            let mut depth = QueueDepth {
                workflow: graph.name.clone(),
                queue,
                ..QueueDepth::default()
            };
            if lane.kind == LaneKind::Parked {
                depth.limited = count.due + count.later;
            } else {
                (depth.ready, depth.delayed) = (count.due, count.later);
                let first = count.first.filter(|&first| count.due > 0 && first > 1);
                depth.oldest_ms = first.map(|first| now.saturating_sub(first) / 1000);
            }
            depths.push((definition, depth));
        }
        Ok(depths)
    }

    /// Counts the jobs of a lane's first entries, by reading about `length` of them or those up to the time `until`.
    /// Also gives how many entries that accounts for.
    async fn count_entries(
        &self,
        partition: u8,
        lane: &str,
        length: u64,
        until: u64,
        now: u64,
    ) -> Result<(Count, u64)> {
        let (mut count, mut seen, mut read) = (Count::default(), HashSet::new(), 0);
        while read < length {
            let call =
                self.on_partition(&ENTRIES, partition)
                    .arg((lane, read, limits::SCRIPT_JOBS));
            let page: Vec<(String, u64, u64)> = self.run(call).await?;
            let Some(&(_, last, _)) = page.last() else {
                return Ok((count, u64::MAX));
            };
            read += page.len() as u64;
            for (_, time, jobs) in page
                .into_iter()
                .filter(|(task, _, jobs)| *jobs > 0 && seen.insert(task.clone()))
            {
                *(if time <= now {
                    &mut count.due
                } else {
                    &mut count.later
                }) += jobs;
                count.first.get_or_insert(time);
            }
            if last > until {
                break;
            }
        }
        Ok((count, read))
    }
}
