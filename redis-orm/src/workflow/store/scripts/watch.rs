//! Asking to be told when a run ends.

use super::snapshot::Snapshot;
use crate::Result;
use crate::conn::{Script, script};
use crate::workflow::store::constants::linked;
use crate::workflow::store::handle::Store;
use crate::workflow::types::RunId;

script! {
    static WATCH = linked(Script::tidies("workflow/store/scripts/watch.lua"));
}

impl Store {
    /// Some fields of a run if it has ended. Otherwise its end will be published.
    pub(in crate::workflow::store) async fn watch(
        &self,
        id: RunId,
        fields: &[String],
    ) -> Result<Option<Snapshot>> {
        let snapshot = Snapshot::read(id, self.run(self.on_run(&WATCH, id).arg(fields)).await?)?;
        Ok(snapshot.header.status.has_ended().then_some(snapshot))
    }
}
