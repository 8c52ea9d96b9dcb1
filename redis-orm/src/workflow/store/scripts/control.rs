//! Stopping, expiring and deleting a run.

use std::time::Duration;

use crate::conn::{Script, script};
use crate::workflow::store::constants::ControlCode;
use crate::workflow::store::constants::linked;
use crate::workflow::store::handle::Store;
use crate::workflow::types::RunId;
use crate::workflow::types::time::millis;
use crate::{Error, Result};

script! {
    static CONTROL = linked(Script::frees("workflow/store/scripts/control.lua"));
}

/// What to do to a run.
pub(crate) enum Control {
    Stop,
    Delete,
    /// Keep it for this long once it has ended.
    Expire(Duration),
}

impl Store {
    pub(crate) async fn control(&self, id: RunId, control: Control) -> Result<()> {
        let (action, ttl) = match control {
            Control::Stop => (ControlCode::Stop, None),
            Control::Delete => (ControlCode::Delete, None),
            Control::Expire(ttl) => (ControlCode::Expire, Some(millis(ttl))),
        };
        let call = self.on_run(&CONTROL, id).arg(action.code()).arg(ttl);
        let found: Option<()> = self.run(call).await?;
        found.ok_or_else(|| Error::not_found("run", id))
    }
}
