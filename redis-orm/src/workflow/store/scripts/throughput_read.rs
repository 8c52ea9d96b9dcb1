//! Reading the counts of attempts.

use crate::Result;
use crate::conn::{Script, script};
use crate::workflow::store::constants::linked;
use crate::workflow::store::handle::Store;
use crate::workflow::types::JobCounts;

script! {
    static THROUGHPUT_READ = linked(Script::reads("workflow/store/scripts/throughput_read.lua"));
}

impl Store {
    /// Counts of at least the last so many minutes, each with its minute since the epoch. The current minute is among them.
    pub(crate) async fn throughput(&self, minutes: u64) -> Result<Vec<(u64, JobCounts)>> {
        let call = self.on_partition(&THROUGHPUT_READ, self.partition_of_counts());
        let (this_minute, hours): (u64, Vec<Vec<(String, u64)>>) =
            self.run(call.arg(minutes)).await?;
        let read = |(field, count): (String, u64)| {
            let ((minute, outcome), mut counts) = (field.split_once(':')?, JobCounts::default());
            match outcome {
                "1" => counts.succeeded = count,
                "2" => counts.failed = count,
                "3" => counts.retried = count,
                _ => return None,
            }
            Some((minute.parse().ok()?, counts))
        };
        let counts = hours.into_iter().flatten().filter_map(read);
        Ok(counts
            .filter(|&(minute, _)| minute <= this_minute)
            .chain([(this_minute, JobCounts::default())])
            .collect())
    }
}
