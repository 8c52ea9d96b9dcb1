//! The places that jobs lend while they wait for runs.
//!
//! A worker has `concurrency` places. If every one were held by a job that waits for another run, that
//! run's jobs could never start.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::{Error, Result};

/// How many jobs may wait at once, for each of the worker's places.
const WAITING_PER_PLACE: usize = 1000;

/// Counts the jobs that have lent their places.
pub(super) struct LentPlaces {
    count: AtomicUsize,
    most: usize,
}

impl LentPlaces {
    pub(super) fn new(concurrency: usize) -> Self {
        Self {
            count: AtomicUsize::new(0),
            most: concurrency.saturating_mul(WAITING_PER_PLACE),
        }
    }

    pub(super) fn count(&self) -> usize {
        self.count.load(Ordering::Relaxed)
    }

    pub(super) fn lend(&self) -> Result<()> {
        let one_more = |count| (count < self.most).then_some(count + 1);
        let lent = (self.count).fetch_update(Ordering::Relaxed, Ordering::Relaxed, one_more);
        lent.map(drop).map_err(|count| Error::Refused {
            reason: format!(
                "{count} jobs of this worker are waiting for runs already, which is the most that its \
                 `concurrency` allows; give the awaited runs a queue that is served first, or more workers"
            ),
        })
    }

    pub(super) fn take_back(&self) {
        self.count.fetch_sub(1, Ordering::Relaxed);
    }
}
