//! Saying that a worker is alive, or that it has gone.

use std::time::Duration;

use crate::conn::{Script, script};
use crate::workflow::store::constants::linked;
use crate::workflow::store::handle::Store;
use crate::workflow::types::WorkerInfo;
use crate::workflow::types::time::millis;
use crate::{Error, Result};

script! {
    static HEARTBEAT = linked(Script::tidies("workflow/store/scripts/heartbeat.lua"));
}

impl Store {
    /// Lists a worker as alive for `lifetime`. Gives whether the catalogue exists, the worker's place among
    /// those whose ids differ from its own only in their last token, and their number.
    pub(crate) async fn heartbeat(
        &self,
        worker: &WorkerInfo,
        lifetime: Duration,
    ) -> Result<(bool, u64, u64)> {
        let description = serde_json::to_string(worker).map_err(Error::server)?;
        let call = self.on_catalogue(&HEARTBEAT);
        self.run(call.arg((&worker.id, millis(lifetime), description)))
            .await
    }

    /// Takes the worker with this id off the list.
    pub(crate) async fn remove_worker(&self, id: &str) -> Result<()> {
        self.run(self.on_catalogue(&HEARTBEAT).arg((id, 0, "")))
            .await
    }
}
