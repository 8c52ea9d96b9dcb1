//! What the load did, and what it saw go wrong.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use fastrand::Rng;
use redis_orm::{Error, Result};

/// How a call ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Done,
    /// It says that it changed nothing.
    Refused,
    /// It may have been applied.
    Unknown,
    /// Its caller gave up on it, so it may have been applied too.
    Dropped,
}

#[derive(Default)]
pub struct Ledger {
    counts: Mutex<BTreeMap<(&'static str, Outcome), u64>>,
    violations: Mutex<Vec<String>>,
    /// Whether callers now and then give up on a call.
    pub impatient: AtomicBool,
}

impl Ledger {
    /// Makes a call and counts it. Gives its value too, if it is done.
    pub async fn call<T>(
        &self,
        activity: &'static str,
        rng: &mut Rng,
        call: impl IntoFuture<Output = Result<T>>,
    ) -> (Outcome, Option<T>) {
        let (gives_up, wakes) = (
            self.impatient.load(SeqCst) && rng.u8(..10) == 0,
            rng.u8(..4),
        );
        // After a few of the scheduler's turns, or of the timer's: either may be at any await.
        let patience = async {
            for _ in 0..wakes {
                tokio::task::yield_now().await;
            }
            if wakes % 2 == 1 {
                tokio::time::sleep(Duration::from_millis(wakes.into())).await;
            }
        };
        tokio::select! {
            biased;
            result = call => (self.record(activity, &result), result.ok()),
            () = patience, if gives_up => (self.note(activity, Outcome::Dropped), None),
        }
    }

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
        self.note(activity, outcome)
    }

    fn note(&self, activity: &'static str, outcome: Outcome) -> Outcome {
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
