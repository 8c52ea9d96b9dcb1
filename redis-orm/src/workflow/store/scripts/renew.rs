//! Renewing leases.

use std::time::Duration;

use crate::Result;
use crate::conn::{Script, script};
use crate::workflow::store::constants::linked;
use crate::workflow::store::handle::Store;
use crate::workflow::store::task::HeldTask;
use crate::workflow::types::limits;
use crate::workflow::types::time::millis;

script! {
    static RENEW = linked(Script::tidies("workflow/store/scripts/renew.lua"));
}

impl Store {
    /// Extends the leases of these tasks of one partition. Gives, for each task, whether it is still wanted.
    pub(crate) async fn renew(
        &self,
        partition: u8,
        tasks: &[HeldTask],
        lease: Duration,
    ) -> Result<Vec<bool>> {
        let mut wanted = Vec::new();
        for tasks in tasks.chunks(limits::SCRIPT_JOBS) {
            let mut call = self.on_partition(&RENEW, partition).arg(millis(lease));
            for task in tasks {
                call.push((&*task.name, &*task.lease));
            }
            wanted.extend(self.run::<Vec<bool>>(call).await?);
        }
        Ok(wanted)
    }
}
