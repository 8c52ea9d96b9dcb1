//! Stopping, expiring and deleting a run.

use std::time::Duration;

use crate::conn::{Script, script};
use crate::workflow::store::constants::ControlCode;
use crate::workflow::store::constants::linked;
use crate::workflow::store::handle::Store;
use crate::workflow::store::packed;
use crate::workflow::types::time::millis;
use crate::workflow::types::{RunId, RunStatus};
use crate::{Error, Result};

script! {
    static CONTROL = linked(Script::frees("workflow/store/scripts/control.lua"));
}

/// What to do to a run.
#[derive(Clone, Copy)]
pub(crate) enum Control {
    Stop,
    Delete,
    /// Keep it for this long once it has ended.
    Expire(Duration),
}

impl Store {
    /// Gives the status that the run had. If the call ends before it has reached the run's children, workers do that.
    pub(crate) async fn control(&self, id: RunId, control: Control) -> Result<RunStatus> {
        let (action, ttl) = match control {
            Control::Stop => (ControlCode::Stop, None),
            Control::Delete => (ControlCode::Delete, None),
            Control::Expire(ttl) => (ControlCode::Expire, Some(millis(ttl))),
        };
        let call = self.on_run(&CONTROL, id).arg(action.code()).arg(ttl);
        let reply: Option<(Vec<u8>, bool)> = self.run(call).await?;
        let (before, has_children) = reply.ok_or_else(|| Error::not_found("run", id))?;
        if has_children {
            Box::pin(self.sweep_clean(self.partition_of_run(id))).await?;
        }
        packed::status(&before)
    }
}
