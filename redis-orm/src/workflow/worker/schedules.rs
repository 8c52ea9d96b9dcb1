//! Firing the stored schedules that a sweep has taken. Any worker fires any of them.

use std::sync::Arc;

use futures_util::future::join_all;

use super::call::Caller;
use crate::workflow::define::{Definition, Ticks};
use crate::workflow::store::{ScheduleControl, Store, StoredSchedule};
use crate::workflow::types::limits;
use crate::{Error, Result};

impl Caller {
    /// Fires these schedules of the scope of `store`. One whose call fails is due again in a few seconds.
    pub(super) async fn fire_schedules(&self, store: &Store, partition: u8, names: &[String]) {
        if names.is_empty() {
            return;
        }
        let firing = async {
            let (now, schedules) = store.read_schedules(partition, names).await?;
            let ticks = names
                .iter()
                .zip(schedules)
                .map(|(name, schedule)| self.fire(store, name, schedule, now));
            join_all(ticks).await.into_iter().collect::<Result<()>>()
        };
        if let Err(error) = firing.await {
            tracing::warn!(%error, "worker cannot fire a schedule");
        }
    }

    /// Fires one schedule. If this worker cannot, it leaves the tick to another, and the reason for the listing.
    async fn fire(
        &self,
        store: &Store,
        name: &str,
        schedule: Option<StoredSchedule>,
        now: u64,
    ) -> Result<()> {
        let firing = async {
            let schedule =
                schedule.ok_or_else(|| Error::server("the stored schedule cannot be read"))?;
            if schedule.next > now {
                return Ok(());
            }
            let tick = Ticks::of(&schedule.info.recurrence)?.latest(schedule.next, now)?;
            store
                .fire(
                    &schedule,
                    &*self.definition_for(store, &schedule).await?,
                    tick,
                )
                .await
        };
        match firing.await {
            Err(error) if !error.is_outage() => {
                let reason = limits::clipped(error.to_string());
                let exists = store
                    .control_schedule(name, ScheduleControl::PutOff, &reason)
                    .await?;
                if exists { Err(error) } else { Ok(()) }
            }
            fired => fired,
        }
    }

    /// The graph that a tick starts, which is this worker's own if it has the workflow. So a schedule that was
    /// stored long ago follows deploys.
    async fn definition_for(
        &self,
        store: &Store,
        schedule: &StoredSchedule,
    ) -> Result<Arc<Definition>> {
        let mut workflows = self.registry.workflows.iter();
        match workflows.find(|workflow| workflow.name() == schedule.spec.workflow) {
            Some(workflow) => {
                let (definition, optional) =
                    (workflow.definition(), &workflow.declaration.optional_inputs);
                schedule
                    .check(&definition.graph, |input| optional[input])
                    .map(|()| definition.clone())
            }
            // Only a worker that has the code can tell whether a new input is optional.
            None => {
                let definition = store.definition_for(schedule).await?;
                schedule
                    .check(&definition.graph, |_| false)
                    .map(|()| definition)
            }
        }
    }
}
