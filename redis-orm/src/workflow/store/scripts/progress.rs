//! Storing a running task's steps.

use crate::Result;
use crate::conn::{Script, script};
use crate::workflow::store::constants::ProgressCode;
use crate::workflow::store::constants::linked;
use crate::workflow::store::handle::Store;
use crate::workflow::store::packed::occurrence_json;
use crate::workflow::store::task::{HeldTask, TaskReply};
use crate::workflow::types::Occurrence;

script! {
    static PROGRESS = linked(Script::frees("workflow/store/scripts/progress.lua")).in_any_order();
}

/// What a running task stores, or asks, of its steps. Each but `Outage` is safe to repeat.
#[derive(Clone, Copy)]
pub(crate) enum ProgressChange<'a> {
    /// The task has this many steps.
    Total(u64),
    /// The task has met an outage that its worker did not. It gives how many there have been, as text.
    Outage,
    /// Nothing changes. It only asks for the checkpoint of the step with this name.
    Checkpoint(&'a str),
    /// A step has ended. It is counted, and its checkpoint is moved, only if that is at `from`.
    Step {
        name: &'a str,
        from: &'a [u8],
        to: &'a [u8],
        /// With one, the step counts as a failure.
        occurrence: Option<&'a Occurrence>,
        /// The task's number of steps, in case a fail-over has lost it.
        total: Option<u64>,
    },
}

impl Store {
    /// Gives the step's checkpoint as the change leaves it, which is empty if there is none.
    pub(crate) async fn progress(
        &self,
        task: &HeldTask,
        change: ProgressChange<'_>,
    ) -> Result<TaskReply<Vec<u8>>> {
        let call = self.on_task(&PROGRESS, task);
        let call = match change {
            ProgressChange::Total(total) => call.arg((ProgressCode::Total.code(), total)),
            ProgressChange::Outage => call.arg(ProgressCode::Outage.code()),
            ProgressChange::Checkpoint(name) => call.arg((ProgressCode::Checkpoint.code(), name)),
            ProgressChange::Step {
                name,
                from,
                to,
                occurrence,
                total,
            } => {
                let occurrence = occurrence.map(occurrence_json).unwrap_or_default();
                call.arg((ProgressCode::Step.code(), name, from, to, occurrence, total))
            }
        };
        self.run_for_task(call).await
    }
}
