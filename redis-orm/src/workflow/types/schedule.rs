//! Schedules, as tools see them.

use serde::{Deserialize, Serialize};

/// The times at which a schedule fires.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Recurrence {
    /// At a fixed interval.
    Every {
        /// The interval.
        period_ms: u64,
    },
    /// When a cron expression matches.
    Cron {
        /// Minute, hour, day, month and weekday, with seconds in front if there are six fields.
        expression: String,
        /// The IANA name of the zone in which it is read.
        zone: String,
    },
}
