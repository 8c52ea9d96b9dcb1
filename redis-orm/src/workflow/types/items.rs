//! The parts of a job that are read in pages.

use std::time::SystemTime;

use serde::Serialize;
use serde_json::value::RawValue;

use super::monitor::JobMonitor;
use super::time::rfc3339;

/// One item of a fan-out.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct ItemMonitor {
    /// Its place among the items, from 0.
    pub position: usize,
    /// The item, as JSON.
    pub item: Box<RawValue>,
    /// Its output as JSON, once it has succeeded.
    pub output: Option<Box<RawValue>>,
    /// Its state, attempts, errors and steps.
    #[serde(flatten)]
    pub job: JobMonitor,
}

/// A recoverable error that a tracked step gave.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Occurrence {
    /// The step's name.
    pub step: String,
    /// The key of the `track_each` item, as JSON.
    pub item: Option<String>,
    /// The position of the fan-out item whose step it was.
    pub position: Option<usize>,
    /// The error and its causes.
    pub message: String,
    /// When it happened.
    #[serde(serialize_with = "rfc3339")]
    pub at: SystemTime,
}
