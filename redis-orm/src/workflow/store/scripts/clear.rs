//! Removing all the runs of one scope, while starters and workers go on.
//!
//! Each run goes whole, as by `delete`. The keys that runs share go only once no run is left to
//! need them. A start that comes later finds its graph missing, and registers it again.

use std::collections::BTreeSet;

use futures_util::future::try_join_all;

use crate::Result;
use crate::base::token;
use crate::conn::{Script, script};
use crate::workflow::store::constants::linked;
use crate::workflow::store::handle::Store;
use crate::workflow::types::RunId;

script! {
    static CLEAR_MARK = linked(Script::tidies("workflow/store/scripts/clear_mark.lua"));
    static CLEAR_PARTITION = linked(Script::frees("workflow/store/scripts/clear_partition.lua"));
    static CLEAR_CATALOGUE = linked(Script::frees("workflow/store/scripts/clear_catalogue.lua"));
}

/// What clearing one partition came to.
struct Cleared {
    keys: usize,
    /// No run was started in it meanwhile, so it has no key left.
    is_gone: bool,
}

impl Store {
    /// Gives about the number of keys removed.
    pub(crate) async fn clear(&self) -> Result<usize> {
        let mark = token::random();
        self.run::<()>(self.on_catalogue(&CLEAR_MARK).arg((&mark, 0)))
            .await?;
        let clearing = self
            .all_partitions()
            .map(|partition| self.clear_partition(partition, &mark));
        let cleared = try_join_all(clearing).await?;
        let mut removed = cleared.iter().map(|partition| partition.keys).sum();
        if cleared.iter().all(|partition| partition.is_gone) {
            removed += self
                .run::<usize>(self.on_catalogue(&CLEAR_CATALOGUE).arg(&mark))
                .await?;
        }
        Ok(removed)
    }

    async fn clear_partition(&self, partition: u8, mark: &str) -> Result<Cleared> {
        // Schedules go first, so that they start no run after the mark, and again for any that was stored meanwhile.
        let mut keys = self.clear_schedules(partition).await?;
        let (workflows, newest) = self.mark_partition(partition, mark).await?;
        keys += self.clear_schedules(partition).await?;
        loop {
            let call = self.on_partition(&CLEAR_PARTITION, partition);
            let call = call.arg((mark, &newest, &workflows));
            let (removed, unfinished, is_gone): (usize, bool, bool) = self.run(call).await?;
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
            let (next, page): (u64, Vec<(String, Vec<u8>)>) = self.run(call).await?;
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
