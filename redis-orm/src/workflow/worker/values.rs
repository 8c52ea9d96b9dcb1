//! The inputs and outputs that did not come with a claim, which a worker fetches once and keeps within a budget.

use std::sync::Arc;

use quick_cache::Weighter;
use quick_cache::sync::Cache;

use crate::workflow::define::{Inputs, Outcome};
use crate::workflow::types::RunId;

/// The bytes of inputs that are kept, and again of outputs.
const BUDGET: u64 = 128 << 20;

/// A smaller value counts as this many bytes, so that those of runs long ended cannot pile up.
const LEAST_WEIGHT: usize = 64 << 10;

/// With so few items expected a cache has one shard, which a large value may fill.
const EXPECTED: usize = 32;

#[derive(Clone)]
pub(super) struct ByBytes;

impl Weighter<RunId, Arc<Inputs>> for ByBytes {
    fn weight(&self, _: &RunId, inputs: &Arc<Inputs>) -> u64 {
        inputs
            .values()
            .map(|json| json.get().len())
            .sum::<usize>()
            .max(LEAST_WEIGHT) as u64
    }
}

impl Weighter<(RunId, usize), Arc<Outcome>> for ByBytes {
    fn weight(&self, _: &(RunId, usize), outcome: &Arc<Outcome>) -> u64 {
        size(outcome).max(LEAST_WEIGHT) as u64
    }
}

fn size(outcome: &Outcome) -> usize {
    size_of::<Outcome>()
        + match outcome {
            Outcome::Value(json) => json.len(),
            Outcome::Failed(message) => message.len(),
            Outcome::Items(items) => items.iter().map(size).sum(),
            Outcome::Skipped | Outcome::TimedOut => 0,
        }
}

/// None of these changes once a job can use it.
pub(super) struct FetchedValues {
    pub(super) inputs: Cache<RunId, Arc<Inputs>, ByBytes>,
    /// By run and by the job's position.
    pub(super) outputs: Cache<(RunId, usize), Arc<Outcome>, ByBytes>,
}

impl Default for FetchedValues {
    fn default() -> Self {
        Self {
            inputs: Cache::with_weighter(EXPECTED, BUDGET, ByBytes),
            outputs: Cache::with_weighter(EXPECTED, BUDGET, ByBytes),
        }
    }
}
