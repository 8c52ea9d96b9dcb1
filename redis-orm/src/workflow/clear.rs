//! Removing all the runs of one scope, while starters and workers go on.
//!
//! Each run goes whole, as by `delete`. The keys that runs share go only once no run is left to
//! need them. A start that comes later finds its graph missing, and registers it again.

use std::collections::BTreeSet;

use futures_util::future::try_join_all;

use super::RunId;
use super::store::{CLEAR_CATALOGUE, CLEAR_MARK, CLEAR_PARTITION, Store};
use crate::base::token;
use crate::{Db, Result};

/// Removes the runs and the workflow keys of exactly this scope, and signals its running jobs. A run
/// that is started meanwhile is either removed or left whole. Gives about the number of keys removed.
pub(crate) async fn clear(db: &Db) -> Result<usize> {
    let (store, mark) = (Store::open(db).await?, token::random());
    let marking = store.on_catalogue(&CLEAR_MARK).arg((&mark, 0));
    store.read::<()>(marking).await?;
    let partitions = store.partitions();
    let cleared =
        try_join_all(partitions.map(|number| store.clear_partition(number, &mark))).await?;
    let mut removed = cleared.iter().map(|partition| partition.keys).sum();
    if cleared.iter().all(|partition| partition.is_gone) {
        let call = store.on_catalogue(&CLEAR_CATALOGUE).arg(&mark);
        removed += store.read::<usize>(call).await?;
    }
    Ok(removed)
}

/// What clearing one partition came to.
struct Cleared {
    keys: usize,
    /// No run was started in it meanwhile, so it has no key left.
    is_gone: bool,
}

impl Store {
    async fn clear_partition(&self, partition: u8, mark: &str) -> Result<Cleared> {
        let (workflows, newest) = self.mark_partition(partition, mark).await?;
        let mut keys = 0;
        loop {
            let call = self.on_partition(&CLEAR_PARTITION, partition);
            let call = call.arg((mark, &newest, &workflows));
            let (removed, unfinished, is_gone): (usize, bool, bool) = self.read(call).await?;
            keys += removed;
            if !unfinished {
                return Ok(Cleared { keys, is_gone });
            }
        }
    }

    /// Gives the escaped names of the partition's workflows, and the id of its newest run. Clearing
    /// stops at that id, so it ends however fast runs are started.
    async fn mark_partition(
        &self,
        partition: u8,
        mark: &str,
    ) -> Result<(BTreeSet<String>, Vec<u8>)> {
        let (mut workflows, mut newest, mut cursor) = (BTreeSet::new(), Vec::new(), 0);
        loop {
            let call = self
                .on_partition(&CLEAR_MARK, partition)
                .arg((mark, cursor));
            let (next, page): (u64, Vec<(String, Vec<u8>)>) = self.read(call).await?;
            for (workflow, ids) in page {
                workflows.insert(workflow);
                newest = ids.chunks(RunId::LEN).fold(&newest[..], Ord::max).to_vec();
            }
            cursor = next;
            if cursor == 0 {
                return Ok((workflows, newest));
            }
        }
    }
}
