//! Reading some fields of a run.

use std::time::SystemTime;

use crate::conn::{Script, script};
use crate::workflow::store::constants::linked;
use crate::workflow::store::handle::Store;
use crate::workflow::store::packed::{Field, Header};
use crate::workflow::types::RunId;
use crate::workflow::types::time::from_millis;
use crate::{Error, Result};

script! {
    static SNAPSHOT = linked(Script::reads("workflow/store/scripts/snapshot.lua"));
}

/// Some fields of a run, read at one instant.
pub(in crate::workflow::store) struct Snapshot {
    /// That instant, by the server's clock.
    pub(crate) now: SystemTime,
    pub(crate) header: Header,
    pub(crate) fields: Vec<Field>,
}

impl Snapshot {
    /// Reads what `snapshot` gives in Lua.
    pub(super) fn read(id: RunId, reply: Option<(u64, Vec<u8>, Vec<Field>)>) -> Result<Self> {
        let (now, header, fields) = reply.ok_or_else(|| Error::not_found("run", id))?;
        Ok(Self {
            now: from_millis(now),
            header: Header::read(&header)?,
            fields,
        })
    }
}

impl Store {
    pub(in crate::workflow::store) async fn snapshot(
        &self,
        id: RunId,
        fields: &[String],
    ) -> Result<Snapshot> {
        Snapshot::read(id, self.run(self.on_run(&SNAPSHOT, id).arg(fields)).await?)
    }
}
