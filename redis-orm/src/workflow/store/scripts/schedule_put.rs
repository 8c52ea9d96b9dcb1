//! Storing a schedule.

use crate::base::key::escape;
use crate::conn::{Script, script};
use crate::workflow::define::Definition;
use crate::workflow::store::constants::linked;
use crate::workflow::store::handle::{Store, refusal};
use crate::workflow::store::packed::damaged;
use crate::workflow::store::schedule::{NewSchedule, StoredSchedule};
use crate::{Error, Result};

script! {
    static SCHEDULE_PUT = linked(Script::writes("workflow/store/scripts/schedule_put.lua"));
}

impl Store {
    /// Stores a schedule of this graph's workflow. Its next tick is `first`, unless it has one by the same recurrence.
    pub(crate) async fn put_schedule(
        &self,
        schedule: &NewSchedule,
        definition: &Definition,
        first: u64,
    ) -> Result<StoredSchedule> {
        let name = &schedule.name;
        let recurrence = serde_json::to_string(&schedule.recurrence).map_err(Error::server)?;
        let put = || {
            let mut call = self.on_partition(&SCHEDULE_PUT, self.partition_of_schedule(name));
            call.push((
                escape(name),
                &definition.fingerprint,
                &schedule.spec,
                &schedule.inputs,
            ));
            call.push((
                &recurrence,
                schedule.digest(),
                first,
                schedule.declared,
                definition.graph.version,
            ));
            self.run_durably(call)
        };
        match self.with_graph(definition, put).await {
            Ok(fields) => StoredSchedule::read(name, &fields).ok_or_else(damaged),
            Err(error) if refusal(&error, "TAKEN").is_some() => {
                let source = if schedule.declared {
                    "`db.schedule`"
                } else {
                    "a workflow's attribute"
                };
                let reason = format!(
                    "the schedule {name:?} comes from {source}; use another name, or `remove` that one first"
                );
                Err(Error::Refused { reason })
            }
            Err(error) => Err(error),
        }
    }
}
