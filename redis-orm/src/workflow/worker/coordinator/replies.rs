//! Taking in the replies to the coordinator's calls.

use std::rc::Rc;
use std::time::Duration;

use tokio::time::Instant;

use super::calls::has_suspects;
use super::{Coordinator, Reply};
use crate::workflow::store::{LaneClaims, LaneKind, lease_name};
use crate::workflow::worker::call::Call;
use crate::{Error, Result};

impl Coordinator {
    /// Takes in a reply. It gives an error only if the worker cannot go on.
    pub(super) fn apply(&mut self, (id, call, answer): Reply) -> Result<()> {
        let (now, caller) = (Instant::now(), self.caller.clone());
        let settings = &caller.settings;
        if let Call::Dispatch { room, lanes, .. } = &call {
            self.reserved -= room;
            self.claiming_suspect &= !has_suspects(lanes);
            self.idle_checked = false;
        }
        let partition = self.partition(id);
        let answer = match answer {
            Ok(answer) => answer,
            Err(error @ (Error::Format { .. } | Error::Mismatch { .. })) => return Err(error),
            Err(error) => {
                if partition.retry_at.is_none() {
                    tracing::warn!(%error, partition = partition.number, "worker's call failed; retrying");
                }
                let renewed = match &call {
                    Call::Renew { claims, .. } => claims.clone(),
                    _ => Vec::new(),
                };
                partition.failed(call, &error, now, settings.lease);
                // The limits may be on a node that is still there.
                renewed
                    .into_iter()
                    .for_each(|claim| self.renew_permit(claim));
                self.running.note_outage(now);
                self.last_error = Some(error);
                return Ok(());
            }
        };
        let lanes = answer.lanes.map(|lanes| caller.lanes(&lanes, now));
        partition.answered(lanes, now, settings.lease);
        if answer.needs_another_sweep {
            partition.sweep_at = now;
        }
        for claim in answer.unwanted {
            self.running.signal(claim, now + settings.grace);
        }
        match call {
            Call::Dispatch {
                token,
                lanes,
                room: 1..,
                ..
            } => {
                self.launch(
                    id,
                    &token,
                    lanes.into_iter().map(|(_, lane)| lane).zip(answer.claims),
                    answer.suspect_lived,
                )?;
            }
            Call::Renew { claims, .. } => claims
                .into_iter()
                .for_each(|claim| self.renew_permit(claim)),
            Call::Sweep(_) => answer
                .watches
                .into_iter()
                .for_each(|watch| self.watch_limit(id, watch)),
            Call::Visit(lanes) => {
                let is_of_tasks = |lane: &Rc<str>| {
                    lane.len() > 1 && lane.starts_with(LaneKind::ScopeTasks.code())
                };
                self.admit_scopes(id, answer.scopes, lanes.iter().any(is_of_tasks), now);
            }
            _ => {}
        }
        Ok(())
    }

    /// Starts the tasks that a dispatch claimed from each lane.
    fn launch(
        &mut self,
        id: u64,
        token: &str,
        claims: impl Iterator<Item = (Rc<str>, LaneClaims)>,
        suspect_lived: Option<Duration>,
    ) -> Result<()> {
        let mut launched = 0;
        for (lane, claims) in claims {
            let Some(graph) = self.caller.registry.served(&lane) else {
                continue;
            };
            let tasks = claims.read(&graph.definition.graph, &lease_name(token, &lane).into())?;
            launched += tasks.len();
            self.running.launch(&self.stores[&id].source, &graph, tasks);
            if let Some(lived) =
                suspect_lived.filter(|_| lane.starts_with(LaneKind::Suspects.code()))
            {
                self.running.suspect_last(Instant::now() + lived);
            }
        }
        self.partition(id).running += launched;
        self.planner.claimed(launched);
        // The shutdown may have begun while the dispatch was in flight.
        if self.closing.is_some() {
            self.running.signal_all();
        }
        Ok(())
    }
}
