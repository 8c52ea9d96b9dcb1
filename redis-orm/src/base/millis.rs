//! Durations as scripts take them.

use std::time::Duration;

/// A century, which leaves a deadline exact in Lua's doubles.
pub(crate) const LONGEST: u64 = 100 * 366 * 24 * 3600 * 1000;

/// A duration in whole milliseconds, rounded up, and at most [`LONGEST`].
pub(crate) fn millis(duration: Duration) -> u64 {
    duration.as_nanos().div_ceil(1_000_000).min(LONGEST.into()) as u64
}
