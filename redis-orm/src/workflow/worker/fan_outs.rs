//! The inputs and outputs that all items of a fan-out use, which a worker fetches once and keeps for a while.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::OnceCell;

use crate::workflow::define::Values;
use crate::workflow::store::HeldTask;
use crate::workflow::types::RunId;

/// How many fan-outs' values are kept when none of their items is running.
const KEPT: usize = 32;

/// Whichever item needs them first fills them in.
pub(super) type SharedValues = Arc<OnceCell<Values>>;

#[derive(Default)]
struct FanOut {
    values: SharedValues,
    /// The count of [`FanOuts::items`] when an item of it last began.
    last_used: u64,
}

impl FanOut {
    fn is_idle(&self) -> bool {
        Arc::strong_count(&self.values) == 1
    }
}

#[derive(Default)]
pub(super) struct FanOuts {
    /// By run and by the job's position.
    known: HashMap<(RunId, usize), FanOut>,
    /// How many items have begun.
    items: u64,
    /// How many had begun when `forget_idle` was last called.
    items_when_checked: u64,
}

impl FanOuts {
    /// The values for an item that is about to begin.
    pub(super) fn values(&mut self, item: &HeldTask) -> SharedValues {
        let key = (item.run, item.position);
        if self.known.len() >= KEPT && !self.known.contains_key(&key) {
            let idle = self.known.iter().filter(|(_, fan_out)| fan_out.is_idle());
            if let Some((&oldest, _)) = idle.min_by_key(|(_, fan_out)| fan_out.last_used) {
                self.known.remove(&oldest);
            }
        }
        self.items += 1;
        let fan_out = self.known.entry(key).or_default();
        fan_out.last_used = self.items;
        fan_out.values.clone()
    }

    /// Drops the values of the fan-outs that have had no item running since the last call.
    pub(super) fn forget_idle(&mut self) {
        let checked = std::mem::replace(&mut self.items_when_checked, self.items);
        self.known
            .retain(|_, fan_out| fan_out.last_used > checked || !fan_out.is_idle());
    }
}
