//! Creating the child of a `start` statement.

use super::start::StartOptions;
use crate::Result;
use crate::conn::{Script, script};
use crate::workflow::define::{Definition, NewRun};
use crate::workflow::store::constants::linked;
use crate::workflow::store::handle::Store;
use crate::workflow::store::link;
use crate::workflow::store::task::{HeldTask, TaskReply};
use crate::workflow::types::RunId;

script! {
    static START_CHILD = linked(Script::writes("workflow/store/scripts/start_child.lua")).in_any_order();
}

impl Store {
    /// Gives `false` if the child would be nested too deep. Otherwise the worker no longer holds the task, so
    /// it is safe to repeat.
    pub(crate) async fn start_child(
        &self,
        task: &HeldTask,
        definition: &Definition,
        run: &NewRun,
    ) -> Result<TaskReply<bool>> {
        let options = StartOptions::default().pack(self.db(), &definition.graph)?;
        let id = RunId::generate(self.partition_of_run(task.run))
            .with_notes(run.has_notes())
            .to_string();
        let start = || {
            let call = self
                .on_task(&START_CHILD, task)
                .arg((&definition.fingerprint, &options));
            self.run_for_task(call.arg((&id, &run.input, link::write_all(&run.links))))
        };
        self.with_graph(definition, start).await
    }
}
