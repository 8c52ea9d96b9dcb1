//! Pausing, removing and putting off schedules.

use crate::Result;
use crate::base::key::escape;
use crate::conn::{Script, script};
use crate::workflow::store::constants::{ScheduleControl, linked};
use crate::workflow::store::handle::Store;
use crate::workflow::types::limits;

script! {
    static SCHEDULE_CONTROL = linked(Script::frees("workflow/store/scripts/schedule_control.lua"));
}

impl Store {
    /// Gives whether there was such a schedule. `reason` is for one that is put off.
    pub(crate) async fn control_schedule(
        &self,
        name: &str,
        control: ScheduleControl,
        reason: &str,
    ) -> Result<bool> {
        let call = self.on_partition(&SCHEDULE_CONTROL, self.partition_of_schedule(name));
        self.run(call.arg((control.code(), reason, escape(name))))
            .await
    }

    /// Removes the schedules of a partition, and gives their number.
    pub(super) async fn clear_schedules(&self, partition: u8) -> Result<usize> {
        let (mut after, mut removed) = (String::new(), 0);
        loop {
            let mut names = self
                .schedule_names(partition, &after, limits::SCRIPT_JOBS)
                .await?;
            let escaped = Vec::from_iter(names.iter().map(escape));
            let Some(last) = names.pop() else {
                return Ok(removed);
            };
            let call = self.on_partition(&SCHEDULE_CONTROL, partition);
            removed += self
                .run::<usize>(call.arg((ScheduleControl::Remove.code(), "", escaped)))
                .await?;
            after = last;
        }
    }
}
