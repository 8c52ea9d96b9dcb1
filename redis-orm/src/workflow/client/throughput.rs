//! How many jobs have ended, period by period.

use std::time::Duration;

use tracing::{Instrument, debug_span};

use super::tools::Workflows;
use crate::workflow::store::Store;
use crate::workflow::types::time::from_millis;
use crate::workflow::types::{JobCounts, Throughput, limits};
use crate::{Db, Error, Result};

const MINUTE: Duration = Duration::from_secs(60);

impl Workflows {
    /// How many attempts ended in each of the last `periods` periods, oldest first. The last is the current one.
    ///
    /// A period is a whole number of minutes, and together they reach back at most a day. Workers add their
    /// counts every few seconds and as they shut down, so one that is killed loses its last few seconds.
    pub async fn throughput(&self, period: Duration, periods: usize) -> Result<Vec<Throughput>> {
        let (length, periods) = (period.as_secs() / 60, periods as u64);
        let minutes = length.saturating_mul(periods);
        if !period.as_nanos().is_multiple_of(MINUTE.as_nanos())
            || !(1..=limits::THROUGHPUT_HOURS * 60).contains(&minutes)
        {
            let reason = "jobs are counted by the minute, for a day; ask for periods of whole minutes, from one minute to 24 hours in all";
            return Err(Error::Refused {
                reason: reason.to_owned(),
            });
        }
        let read = move |db: Db| async move { Store::open(&db).await?.throughput(minutes).await };
        let counts = self
            .in_scopes(read)
            .instrument(debug_span!("workflows.throughput"))
            .await?;
        let current = counts
            .iter()
            .map(|(minute, _)| minute / length)
            .max()
            .unwrap_or(0);
        let first = (current + 1).saturating_sub(periods);
        let empty = |number| Throughput {
            start: from_millis(number * length * 60_000),
            jobs: JobCounts::default(),
        };
        let mut rows = Vec::from_iter((first..=current).map(empty));
        for (minute, counts) in counts {
            if let Some(row) = (minute / length).checked_sub(first) {
                rows[row as usize].jobs += counts;
            }
        }
        Ok(rows)
    }
}
