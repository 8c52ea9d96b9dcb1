//! Schedules, as tools see them.

use std::fmt;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::id::RunId;
use super::time::rfc3339;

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

impl fmt::Display for Recurrence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Every { period_ms } => write!(
                f,
                "every {}",
                humantime::format_duration(Duration::from_millis(*period_ms))
            ),
            Self::Cron { expression, zone } => write!(f, "{expression} in {zone}"),
        }
    }
}

/// A schedule, and where it stands.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct ScheduleInfo {
    /// Its name. That of a schedule in an attribute is its workflow's.
    pub name: String,
    /// The stored name of the workflow that it starts.
    pub workflow: String,
    /// The inputs of its runs, as a JSON object.
    pub inputs: Box<RawValue>,
    /// When it fires.
    pub recurrence: Recurrence,
    /// Whether a tick starts a run even if the last has not ended.
    pub overlap: bool,
    /// Whether it comes from an attribute, and so fires only from workers whose code has that.
    pub declared: bool,
    /// Whether it is paused.
    pub paused: bool,
    /// Its next tick, unless it is paused. That is in the past while no worker fires it.
    #[serde(serialize_with = "rfc3339")]
    pub next_tick: Option<SystemTime>,
    /// The last tick that started a run.
    #[serde(serialize_with = "rfc3339")]
    pub last_tick: Option<SystemTime>,
    /// The run that it started last, be that by `run_now`. It may have expired since.
    pub last_run: Option<RunId>,
    /// How many ticks it has skipped because a run had not ended.
    pub skipped: u64,
    /// Why a worker could not fire the tick that is due, or why the last was skipped.
    pub error: Option<String>,
}
