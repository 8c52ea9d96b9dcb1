//! Finding the parts of a job that are in trouble, and have not failed.

use std::ops::Range;

use tracing::Instrument;

use super::run::Run;
use crate::Result;
use crate::workflow::types::ItemMonitor;

impl<W> Run<W> {
    /// A range of the items of a fan-out that wait for a retry, in item order: `0..50` is the first fifty.
    ///
    /// It reads all the delayed jobs of the fan-out's queue, a page at a time.
    pub async fn retrying_items(
        &self,
        job: impl AsRef<str>,
        range: Range<usize>,
    ) -> Result<Vec<ItemMonitor>> {
        let items = self.job(job.as_ref())?.retrying_items(range);
        items.instrument(self.span("retrying_items")).await
    }

    /// How many [`occurrences`](Self::occurrences) a job has. Those of a fan-out's items are counted together.
    pub async fn occurrence_count(&self, job: impl AsRef<str>) -> Result<u64> {
        let count = self.job(job.as_ref())?.occurrence_count();
        count.instrument(self.span("occurrence_count")).await
    }
}
