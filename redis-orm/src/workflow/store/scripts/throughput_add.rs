//! Adding to the counts of attempts.

use crate::Result;
use crate::conn::{Script, script};
use crate::workflow::store::constants::linked;
use crate::workflow::store::handle::Store;
use crate::workflow::types::JobCounts;

script! {
    static THROUGHPUT_ADD = linked(Script::frees("workflow/store/scripts/throughput_add.lua").in_any_order());
}

impl Store {
    /// The partition that has this scope's counts.
    pub(crate) fn partition_of_counts(&self) -> u8 {
        self.partition_of(0)
    }

    /// Adds to the counts of scopes whose counts are all in `partition`. It runs at most once.
    pub(crate) async fn add_throughput(
        &self,
        partition: u8,
        counts: &[(Self, JobCounts)],
    ) -> Result<()> {
        let mut call = self.on_partition(&THROUGHPUT_ADD, partition);
        for (scope, counts) in counts {
            call.push((
                scope.stem(partition),
                counts.succeeded,
                counts.failed,
                counts.retried,
            ));
        }
        self.run(call).await
    }
}
