//! What the load did, and what it saw go wrong.

use std::collections::BTreeMap;
use std::sync::Mutex;

use redis_orm::{Error, Result};

/// How a call ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Done,
    /// It says that it changed nothing.
    Refused,
    /// It may have been applied.
    Unknown,
}

#[derive(Default)]
pub struct Ledger {
    counts: Mutex<BTreeMap<(&'static str, Outcome), u64>>,
    violations: Mutex<Vec<String>>,
}

impl Ledger {
    /// Counts a call. An error that no fault or race explains is a violation.
    pub fn record<T>(&self, activity: &'static str, result: &Result<T>) -> Outcome {
        let outcome = match result {
            Ok(_) => Outcome::Done,
            Err(Error::Indeterminate { .. } | Error::Unconfirmed { .. }) => Outcome::Unknown,
            Err(
                Error::Unavailable { .. }
                | Error::Full { .. }
                | Error::Evictable { .. }
                | Error::Conflict { .. }
                | Error::Unique { .. }
                | Error::Exists { .. }
                | Error::NotFound { .. },
            ) => Outcome::Refused,
            Err(error) => {
                self.require(false, || format!("{activity}: {error}"));
                Outcome::Unknown
            }
        };
        *self
            .counts
            .lock()
            .unwrap()
            .entry((activity, outcome))
            .or_default() += 1;
        outcome
    }

    pub fn require(&self, holds: bool, violation: impl FnOnce() -> String) {
        if !holds {
            self.violations.lock().unwrap().push(violation());
        }
    }

    pub fn count(&self, activity: &'static str, outcome: Outcome) -> u64 {
        self.counts
            .lock()
            .unwrap()
            .get(&(activity, outcome))
            .copied()
            .unwrap_or(0)
    }

    pub fn total(&self, outcome: Outcome) -> u64 {
        self.counts
            .lock()
            .unwrap()
            .iter()
            .filter(|(key, _)| key.1 == outcome)
            .map(|(_, count)| count)
            .sum()
    }

    pub fn violations(&self) -> Vec<String> {
        self.violations.lock().unwrap().clone()
    }
}
