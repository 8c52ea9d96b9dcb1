//! What tools see of limits, and of runs in many scopes.

use serde::Serialize;

use super::graph::GraphLimit;
use super::monitor::RunSummary;

/// A limit, and how much of it is in use.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LimitInfo {
    /// Its name and its numbers, as the first of its `jobs` declares them.
    #[serde(flatten)]
    pub limit: GraphLimit,
    /// The workflow and the name of each job that declares it.
    pub jobs: Vec<(String, String)>,
    /// Up to 20 of its keys that are in use, those with the most waiters first.
    pub busiest: Vec<LimitUse>,
}

/// The use of one key of a limit. That of a limit with a name is by all the scopes under the prefix.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LimitUse {
    /// It is empty if the limit has no `key`.
    pub key: String,
    /// The jobs that hold a permit.
    pub running: u64,
    /// The jobs that began within the period of the rate.
    pub begun: u64,
    /// The jobs that have a place in line.
    pub waiting: u64,
}

/// A run, and the scope that it is in.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct ScopedRun {
    /// As [`Db::scope_path`](crate::Db::scope_path) gives it.
    pub scope: Vec<String>,
    /// The run.
    #[serde(flatten)]
    pub summary: RunSummary,
}
