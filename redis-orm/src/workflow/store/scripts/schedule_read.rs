//! Reading schedules.

use futures_util::future::try_join_all;

use crate::Result;
use crate::base::key::escape;
use crate::conn::{Script, script};
use crate::workflow::store::constants::linked;
use crate::workflow::store::handle::Store;
use crate::workflow::store::schedule::{Fields, StoredSchedule};
use crate::workflow::types::limits;

/// With the largest inputs, this many are what one script may read.
const SCHEDULES_PER_CALL: usize = limits::PAYLOAD / limits::SCHEDULE_INPUTS;

script! {
    static SCHEDULE_READ = linked(Script::reads("workflow/store/scripts/schedule_read.lua"));
}

impl Store {
    /// The server's time, and each of these schedules of one partition, unless it is absent or damaged.
    pub(crate) async fn read_schedules(
        &self,
        partition: u8,
        names: &[String],
    ) -> Result<(u64, Vec<Option<StoredSchedule>>)> {
        let read = |names: &[String]| {
            let escaped = Vec::from_iter(names.iter().map(escape));
            self.run::<(u64, Vec<Fields>)>(
                self.on_partition(&SCHEDULE_READ, partition).arg(escaped),
            )
        };
        let mut calls = Vec::from_iter(names.chunks(SCHEDULES_PER_CALL).map(read));
        if calls.is_empty() {
            calls.push(read(&[]));
        }
        let (times, found): (Vec<_>, Vec<_>) = try_join_all(calls).await?.into_iter().unzip();
        let (now, found) = (times[0], found.concat());
        let schedules = names
            .iter()
            .zip(&found)
            .map(|(name, fields)| StoredSchedule::read(name, fields));
        Ok((now, schedules.collect()))
    }

    /// The same for one schedule.
    pub(crate) async fn read_schedule(&self, name: &str) -> Result<(u64, Option<StoredSchedule>)> {
        let (now, mut found) = self
            .read_schedules(self.partition_of_schedule(name), &[name.to_owned()])
            .await?;
        Ok((now, found.pop().flatten()))
    }
}
