//! Taking turns with other workers, so that one new job wakes about one of them.

use std::time::Duration;

/// How long each rank of workers gives the one before it to empty a lane.
const HEAD_START: Duration = Duration::from_millis(10);

/// A worker's place among the live ones that serve the same jobs, and their number.
#[derive(Clone, Copy, Default)]
pub(super) struct Peers {
    pub(super) place: u64,
    pub(super) count: u64,
}

impl Peers {
    /// How long to leave a newly announced lane to the others. The lane's `time` picks one worker to go at once.
    /// The rest follow in ranks that double, unless they hear that the lane is empty.
    pub(super) fn deference(self, time: u64) -> Duration {
        let turn = self
            .place
            .wrapping_add(time)
            .checked_rem(self.count)
            .unwrap_or(0);
        HEAD_START * (turn + 1).ilog2()
    }
}
