//! Starting a schedule's run.

use super::start::{StartCall, StartOptions};
use crate::base::key::escape;
use crate::base::pack::Pack;
use crate::conn::{Script, script};
use crate::workflow::define::{Definition, NewRun, Notes, Tick};
use crate::workflow::store::constants::linked;
use crate::workflow::store::handle::{Store, refusal};
use crate::workflow::store::link;
use crate::workflow::store::schedule::StoredSchedule;
use crate::workflow::types::RunId;
use crate::{Error, Result};

script! {
    static TICK = linked(Script::writes("workflow/store/scripts/tick.lua"));
}

impl Store {
    /// Fires a tick, unless the schedule has changed or moved on since it was read.
    pub(crate) async fn fire(
        &self,
        schedule: &StoredSchedule,
        definition: &Definition,
        tick: Tick,
    ) -> Result<()> {
        self.start_scheduled(schedule, definition, Some(tick))
            .await
            .map(drop)
    }

    /// Starts a run of the schedule, and leaves its ticks alone.
    pub(crate) async fn run_now(
        &self,
        schedule: &StoredSchedule,
        definition: &Definition,
    ) -> Result<RunId> {
        let name = &schedule.info.name;
        self.start_scheduled(schedule, definition, None)
            .await
            .map_err(|error| {
                if let Some(last) = refusal(&error, "OVERLAP") {
                    let reason = format!(
                        "run {last} of the schedule {name:?} has not ended; wait for it, or stop it"
                    );
                    return Error::Refused { reason };
                }
                refusal(&error, "NOSCHEDULE")
                    .map(|_| Error::not_found("schedule", name))
                    .unwrap_or(error)
            })
    }

    async fn start_scheduled(
        &self,
        schedule: &StoredSchedule,
        definition: &Definition,
        tick: Option<Tick>,
    ) -> Result<RunId> {
        let mut run = NewRun {
            input: schedule.info.inputs.get().into(),
            links: link::read_all(schedule.spec.links.as_bytes()),
            limit_keys: Vec::new(),
        };
        if let Some(tick) = tick {
            run.note(&Notes {
                trace: None,
                tick: Some(tick.at),
            });
        }
        let partition = self.partition_of_schedule(&schedule.info.name);
        let id = RunId::generate(partition).with_notes(run.has_notes());
        let mut guard = Pack::with_capacity(128);
        guard
            .text(escape(&schedule.info.name))
            .flag(schedule.spec.overlap);
        if let Some(Tick { at, next }) = tick {
            guard
                .text(&schedule.digest)
                .number(schedule.next)
                .number(at)
                .number(next);
        }
        let start = StartCall {
            definition,
            options: &StartOptions::default().pack(self.db(), &definition.graph)?,
            partition,
            ids: &[id],
            runs: &[run],
        };
        let send = || self.run_durably::<()>(self.start_call(&TICK, &start).arg(&guard.0));
        self.with_graph(definition, send).await.map(|()| id)
    }
}
