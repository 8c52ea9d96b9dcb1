//! Times and durations, which runs store as milliseconds.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Serialize, Serializer};

/// The last millisecond of the year 9999, which is the last that RFC 3339 can write.
pub(crate) const LATEST: u64 = 253_402_300_799_999;

/// A duration in whole milliseconds, rounded up. One that is longer than [`LATEST`] means for ever, and
/// is cut to that, which leaves a deadline exact in Lua's doubles.
pub(crate) fn millis(duration: Duration) -> u64 {
    duration.as_nanos().div_ceil(1_000_000).min(LATEST.into()) as u64
}

/// The time that many milliseconds after the epoch, or else [`LATEST`].
pub(crate) fn from_millis(millis: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_millis(millis.min(LATEST))
}

/// Serialises a time, or an optional one, as RFC 3339.
pub(super) fn rfc3339<S: Serializer>(
    time: &(impl Into<Option<SystemTime>> + Copy),
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let time: Option<SystemTime> = (*time).into();
    let format = |time: SystemTime| humantime::format_rfc3339_millis(time.min(from_millis(LATEST)));
    time.map(|time| format(time).to_string())
        .serialize(serializer)
}
