//! Measuring a run.

use crate::conn::{Script, script};
use crate::workflow::store::constants::linked;
use crate::workflow::store::handle::Store;
use crate::workflow::types::RunId;
use crate::{Error, Result};

script! {
    static SIZE = linked(Script::reads("workflow/store/scripts/size.lua"));
}

impl Store {
    /// About how many bytes of the server's memory a run holds.
    pub(crate) async fn bytes_of(&self, id: RunId) -> Result<u64> {
        let jobs = self.definition_of(id).await?.graph.jobs.len();
        let bytes: Option<u64> = self.run(self.on_run(&SIZE, id).arg(jobs)).await?;
        bytes.ok_or_else(|| Error::not_found("run", id))
    }
}
