//! Starting a prepared run, and resuming one that has ended.

use crate::conn::{Script, script};
use crate::workflow::store::constants::linked;
use crate::workflow::store::handle::Store;
use crate::workflow::store::packed::{self, status_code};
use crate::workflow::types::{RunId, RunStatus};
use crate::{Error, Result};

script! {
    static RESUME = linked(Script::writes("workflow/store/scripts/resume.lua"));
}

impl Store {
    /// Sets a run going if it has one of the statuses in `from`. Gives the status that it had.
    pub(crate) async fn resume(&self, id: RunId, from: &[RunStatus]) -> Result<RunStatus> {
        let from: String = from.iter().copied().map(status_code).collect();
        let before: Option<Vec<u8>> = self.run_durably(self.on_run(&RESUME, id).arg(from)).await?;
        packed::status(&before.ok_or_else(|| Error::not_found("run", id))?)
    }
}
