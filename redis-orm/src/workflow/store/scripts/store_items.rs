//! Storing a fan-out's items.

use crate::Result;
use crate::conn::{Script, script};
use crate::workflow::store::constants::linked;
use crate::workflow::store::handle::Store;
use crate::workflow::store::task::{HeldTask, TaskReply};
use crate::workflow::types::limits;

script! {
    static STORE_ITEMS = linked(Script::writes("workflow/store/scripts/store_items.lua")).in_any_order();
}

impl Store {
    /// Stores as many of `items` as fit in one call, from the position `first` on. It is safe to repeat.
    ///
    /// Gives how many items are stored in all. That is less than `first` if a fail-over has lost some.
    pub(crate) async fn store_items(
        &self,
        task: &HeldTask,
        items: &[Vec<u8>],
        first: usize,
    ) -> Result<TaskReply<usize>> {
        let rest = &items[first..];
        let fitting = limits::fitting(rest.iter().map(|item| (1, item.len())));
        let mut call = self.on_task(&STORE_ITEMS, task).arg(first);
        for (position, item) in (first..).zip(&rest[..fitting]) {
            call.push((format!("v{position}"), item));
        }
        self.run_for_task(call).await
    }
}
