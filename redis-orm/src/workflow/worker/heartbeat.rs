//! Telling tools and monitors that a worker is alive, and what it serves.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::call::Caller;
use super::peers::Peers;
use crate::Result;
use crate::base::key::spread;
use crate::base::token;
use crate::workflow::types::WorkerInfo;

/// A worker is listed as alive for this many of its intervals after each heartbeat.
const INTERVALS_ALIVE: u32 = 3;

#[derive(Clone)]
pub(super) struct Heartbeat {
    caller: Rc<Caller>,
    id: String,
    host: String,
}

impl Heartbeat {
    pub(super) fn new(caller: Rc<Caller>) -> Self {
        // Workers that serve the same jobs have ids that start alike.
        let graphs = caller
            .registry
            .workflows
            .iter()
            .map(|workflow| &workflow.definition().fingerprint);
        let served = (
            BTreeSet::from_iter(graphs),
            &caller.settings.queues,
            caller.settings.with_scopes,
        );
        Self {
            id: format!("{:08x}{}", spread(&format!("{served:?}")), token::random()),
            caller,
            host: gethostname::gethostname().to_string_lossy().into_owned(),
        }
    }

    /// Sends one heartbeat, and the counts of jobs. It also stores the worker's graphs again, if Redis has lost them.
    pub(super) async fn send(self, running: usize) -> Result<()> {
        let Caller {
            store,
            settings,
            registry,
            peers,
            tally,
        } = &*self.caller;
        tally.flush(store);
        let workflows = &registry.workflows;
        let info = WorkerInfo {
            id: self.id,
            host: self.host,
            pid: std::process::id(),
            concurrency: settings.concurrency,
            running,
            workflows: workflows
                .iter()
                .map(|workflow| workflow.name().to_owned())
                .collect(),
            queues: registry.queues(),
            with_scopes: settings.with_scopes,
            refusals: registry.refusals(),
        };
        let lifetime = settings.heartbeat_interval() * INTERVALS_ALIVE;
        let (has_catalogue, place, count) = store.heartbeat(&info, lifetime).await?;
        peers.set(Peers { place, count });
        if !has_catalogue {
            for workflow in workflows {
                store.register(workflow.definition()).await?;
            }
        }
        Ok(())
    }

    /// Takes the worker off the list, and sends its last counts.
    pub(super) async fn leave(&self) -> Result<()> {
        let Caller { store, tally, .. } = &*self.caller;
        tokio::join!(store.remove_worker(&self.id), tally.finish(store)).0
    }
}
