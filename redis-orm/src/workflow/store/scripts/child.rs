//! An attempt at a `start` statement: looking at its child, and recording the child's result.

use crate::Result;
use crate::conn::{Script, ScriptCall, script};
use crate::workflow::store::constants::{FoundCode, linked};
use crate::workflow::store::handle::Store;
use crate::workflow::store::packed::{self, damaged};
use crate::workflow::store::task::{HeldTask, TaskReply};
use crate::workflow::store::verdict::Verdict;
use crate::workflow::types::{RunId, RunStatus};

script! {
    static CHILD = linked(Script::frees("workflow/store/scripts/child.lua")).in_any_order();
}

/// Where a task's child stands.
pub(crate) enum FoundChild {
    /// The task needs one.
    None,
    /// There is nothing to do but hand the task back. If its run is going, it is queued again when the child ends.
    Going,
    Ended {
        id: RunId,
        fingerprint: String,
        status: RunStatus,
    },
    Deleted(RunId),
}

impl Store {
    /// It resumes a child that failed or stopped before the task's run was resumed. It is safe to repeat.
    pub(crate) async fn look_at_child(&self, task: &HeldTask) -> Result<TaskReply<FoundChild>> {
        self.find_child(self.on_task(&CHILD, task)).await
    }

    /// Ends the task with the result of its child, which from then on may expire. It is safe to repeat.
    pub(crate) async fn record_child(
        &self,
        task: &HeldTask,
        verdict: &Verdict,
    ) -> Result<TaskReply<FoundChild>> {
        let mut call = self.on_task(&CHILD, task);
        verdict.push_to(&mut call);
        self.find_child(call).await
    }

    async fn find_child(&self, call: ScriptCall<'_>) -> Result<TaskReply<FoundChild>> {
        let reply: TaskReply<(String, String, String, Vec<u8>)> = self.run_for_task(call).await?;
        reply.try_map(|(code, id, fingerprint, status)| {
            Ok(match FoundCode::from_code(code).ok_or_else(damaged)? {
                FoundCode::None => FoundChild::None,
                FoundCode::Going => FoundChild::Going,
                FoundCode::Deleted => FoundChild::Deleted(id.parse()?),
                FoundCode::Ended => FoundChild::Ended {
                    id: id.parse()?,
                    fingerprint,
                    status: packed::status(&status)?,
                },
            })
        })
    }
}
