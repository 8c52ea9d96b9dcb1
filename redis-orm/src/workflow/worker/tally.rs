//! Counting attempts in memory, and adding the counts to Redis with each heartbeat.

use std::cell::RefCell;
use std::collections::BTreeMap;

use foldhash::HashMap;
use futures_util::future::join_all;
use tokio::task::JoinHandle;

use super::call::Report;
use crate::Error;
use crate::workflow::store::{Store, Verdict};
use crate::workflow::types::{JobCounts, limits};

/// Some scopes, each with its counts.
type Counts = Vec<(Store, JobCounts)>;

#[derive(Default)]
pub(super) struct Tally {
    /// By the id of the coordinator's `Partition`.
    counts: RefCell<HashMap<u64, (Store, JobCounts)>>,
    /// The task that is sending earlier counts. It gives back those that Redis surely did not get.
    sending: RefCell<Option<JoinHandle<Counts>>>,
}

impl Tally {
    /// Counts an attempt that has ended. `scope` gives the scope of its run.
    pub(super) fn count(&self, report: &Report, scope: impl FnOnce() -> Store) {
        let mut all = self.counts.borrow_mut();
        let entry = all.entry(report.partition);
        let counts = || &mut entry.or_insert_with(|| (scope(), JobCounts::default())).1;
        match report.result.verdict {
            Verdict::Succeeded(_) => counts().succeeded += 1,
            Verdict::Failed(_) => counts().failed += 1,
            Verdict::Retry(..) => counts().retried += 1,
            _ => {}
        }
    }

    /// Begins to send the counts, unless earlier ones are still on their way.
    pub(super) fn flush(&self, store: &Store) {
        if self
            .sending
            .borrow()
            .as_ref()
            .is_none_or(JoinHandle::is_finished)
        {
            self.sending.replace(Some(tokio::spawn(self.take(store))));
        }
    }

    /// Sends all the counts, as the worker leaves.
    pub(super) async fn finish(&self, store: &Store) {
        self.take(store).await;
    }

    /// The work of sending what has been counted, together with whatever the last such work gives back.
    fn take(&self, store: &Store) -> impl Future<Output = Counts> + use<> {
        let (store, earlier) = (store.clone(), self.sending.take());
        let mut counts = Counts::from_iter(self.counts.take().into_values());
        async move {
            if let Some(earlier) = earlier {
                counts.extend(earlier.await.unwrap_or_default());
            }
            send(&store, counts).await
        }
    }
}

/// Sends about one call to each partition, however many scopes there are. Gives the counts that were not sent.
async fn send(store: &Store, counts: Counts) -> Counts {
    let mut by_partition = BTreeMap::<_, BTreeMap<_, _>>::new();
    for (scope, counts) in counts {
        let scopes = by_partition.entry(scope.partition_of_counts()).or_default();
        scopes
            .entry(scope.path().to_owned())
            .or_insert((scope, JobCounts::default()))
            .1 += counts;
    }
    let calls = by_partition
        .into_iter()
        .map(|(partition, scopes)| send_to(store, partition, scopes.into_values().collect()));
    join_all(Vec::from_iter(calls)).await.concat()
}

async fn send_to(store: &Store, partition: u8, mut counts: Counts) -> Counts {
    while !counts.is_empty() {
        let rest = counts.len().saturating_sub(limits::SCRIPT_JOBS);
        match store.add_throughput(partition, &counts[rest..]).await {
            Err(Error::Unavailable { .. }) => break,
            Err(error) => tracing::debug!(%error, "worker may have lost some counts of jobs"),
            Ok(()) => {}
        }
        counts.truncate(rest);
    }
    counts
}
