//! The schedules in the attributes of a worker's workflows.
//!
//! They are stored like any other, but are in no lane. Each worker that declares one wakes for its ticks, and the first fires it.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;

use crate::Result;
use crate::workflow::define::{Definition, NewRun, Ticks, Values, Workflow};
use crate::workflow::store::{NewSchedule, Store};
use crate::workflow::types::RunId;

/// The longest that a worker trusts its own clock to keep step with the server's.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

/// How long after a call has failed it is tried again.
const RETRY_PAUSE: Duration = Duration::from_secs(1);

pub(super) struct DeclaredSchedule {
    schedule: NewSchedule,
    definition: Arc<Definition>,
    ticks: Ticks,
    /// The tick that this worker is waiting for.
    awaited: Option<u64>,
}

impl DeclaredSchedule {
    /// The schedule in the attribute of `W`, if it has one.
    pub(super) fn of<W: Workflow>() -> Result<Option<Self>> {
        let declaration = W::__declaration();
        let Some((recurrence, overlap)) = declaration.schedule.clone() else {
            return Ok(None);
        };
        let definition = declaration.definition.clone();
        let inputs = W::__read(&Values::new(definition.clone(), RunId::generate(0), None)?)?;
        let (name, ticks) = (definition.graph.name.clone(), Ticks::of(&recurrence)?);
        let mut schedule =
            NewSchedule::new(name, &definition, NewRun::of(&inputs)?, recurrence, overlap)?;
        schedule.declared = true;
        Ok(Some(Self {
            schedule,
            definition,
            ticks,
            awaited: None,
        }))
    }

    /// Stores the schedule if need be, and fires it if it is due. Gives the time until its next tick.
    pub(super) async fn keep(&mut self, store: &Store) -> Result<Duration> {
        let (now, stored) = store.read_schedule(&self.schedule.name).await?;
        let stored = match stored {
            Some(stored) if stored.is(&self.schedule) => stored,
            other => {
                // During a deploy other code may have stored its own times, and this worker still fires at its own.
                let first = other
                    .and(self.awaited)
                    .map_or_else(|| self.ticks.after(now), Ok)?;
                store
                    .put_schedule(&self.schedule, &self.definition, first)
                    .await?
            }
        };
        let mut next = stored.next;
        if next <= now {
            let tick = self.ticks.latest(next, now)?;
            store.fire(&stored, &self.definition, tick).await?;
            next = tick.next;
        }
        self.awaited = Some(next);
        Ok(Duration::from_millis(next - now))
    }

    async fn serve(&mut self, store: &Store) -> Infallible {
        loop {
            let wait = self.keep(store).await.unwrap_or_else(|error| {
                tracing::warn!(%error, name = self.schedule.name, "worker cannot fire a schedule");
                RETRY_PAUSE
            });
            tokio::time::sleep(wait.min(LONGEST_SLEEP)).await;
        }
    }
}

/// Fires these schedules for as long as it is polled.
pub(super) async fn serve(schedules: &mut [DeclaredSchedule], store: &Store) -> Infallible {
    let serving: Vec<_> = schedules
        .iter_mut()
        .map(|schedule| schedule.serve(store))
        .collect();
    join_all(serving).await;
    std::future::pending().await
}
