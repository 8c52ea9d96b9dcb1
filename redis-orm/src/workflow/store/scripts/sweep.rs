//! One bounded round of a partition's upkeep.

use super::unpark::Watch;
use crate::Result;
use crate::base::key::unescape_text;
use crate::conn::{Script, script};
use crate::workflow::store::constants::linked;
use crate::workflow::store::handle::Store;
use crate::workflow::store::lane::ListedLane;

script! {
    static SWEEP = linked(Script::tidies("workflow/store/scripts/sweep.lua"));
}

/// What a sweep does besides reclaiming expired runs and trimming lanes.
#[derive(Default)]
pub(crate) struct Sweep {
    /// It takes over the tasks of leases that have ended.
    pub(crate) take_over: bool,
    /// It takes the watches that are due, which the caller must give to [`Store::watch_limit`], and the schedules
    /// that are due, which it must fire.
    pub(crate) takes_watches: bool,
    /// It hands back the tasks of this lease, which the caller may hold though it never heard so.
    pub(crate) abandoned: Option<String>,
}

pub(crate) struct Swept {
    pub(crate) has_more_to_do: bool,
    /// The lanes of the partition that are not empty now.
    pub(crate) lanes: Vec<ListedLane>,
    pub(crate) watches: Vec<Watch>,
    /// The names of the schedules that it took.
    pub(crate) schedules: Vec<String>,
}

impl Store {
    /// Sweeps until every expired run is reclaimed, and every stop and delete has reached the run's children.
    pub(crate) async fn sweep_clean(&self, partition: u8) -> Result<()> {
        while self
            .sweep(partition, &Sweep::default())
            .await?
            .has_more_to_do
        {}
        Ok(())
    }

    pub(crate) async fn sweep(&self, partition: u8, sweep: &Sweep) -> Result<Swept> {
        let call = self.on_partition(&SWEEP, partition);
        let (has_more_to_do, lanes, watches, schedules): (
            _,
            _,
            Vec<(String, String)>,
            Vec<String>,
        ) = self
            .run(call.arg((sweep.take_over, sweep.takes_watches, &sweep.abandoned)))
            .await?;
        Ok(Swept {
            has_more_to_do,
            lanes: ListedLane::all(lanes),
            watches: watches
                .into_iter()
                .map(|(name, time)| Watch { name, time })
                .collect(),
            schedules: schedules.iter().map(|name| unescape_text(name)).collect(),
        })
    }
}
