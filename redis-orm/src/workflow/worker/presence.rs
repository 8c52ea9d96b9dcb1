//! Telling tools and monitors that a worker is alive, and what it serves.

use std::rc::Rc;
use std::time::Duration;

use super::calls::Caller;
use crate::base::millis::millis;
use crate::base::token;
use crate::workflow::WorkerInfo;
use crate::workflow::store::PRESENCE;
use crate::{Error, Result};

/// The longest time between two announcements.
const INTERVAL: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub(super) struct Presence {
    caller: Rc<Caller>,
    id: String,
    host: String,
}

impl Presence {
    pub(super) fn new(caller: Rc<Caller>) -> Self {
        let host = std::fs::read_to_string("/proc/sys/kernel/hostname")
            .or_else(|_| std::env::var("HOSTNAME"))
            .or_else(|_| std::env::var("COMPUTERNAME"));
        Self {
            caller,
            id: token::random(),
            host: host.unwrap_or_default().trim().to_owned(),
        }
    }

    pub(super) fn interval(&self) -> Duration {
        INTERVAL.min(self.caller.settings.lease)
    }

    /// Also stores the worker's graphs again, if Redis has lost them.
    pub(super) async fn announce(self, running: usize) -> Result<()> {
        let Caller {
            store,
            settings,
            repertoire,
        } = &*self.caller;
        let definitions = || {
            repertoire
                .programs
                .iter()
                .map(|program| &program.definition)
        };
        let info = WorkerInfo {
            id: self.id.clone(),
            host: self.host.clone(),
            pid: std::process::id(),
            concurrency: settings.concurrency,
            running,
            workflows: definitions()
                .map(|stored| stored.graph.name.clone())
                .collect(),
            queues: repertoire.queues(),
            refusals: repertoire.refusals(),
        };
        if !self
            .tell(&serde_json::to_string(&info).map_err(Error::server)?)
            .await?
        {
            for definition in definitions() {
                store.register(definition).await?;
            }
        }
        Ok(())
    }

    pub(super) async fn leave(&self) -> Result<()> {
        self.tell("").await.map(drop)
    }

    async fn tell(&self, description: &str) -> Result<bool> {
        let (store, believed) = (&self.caller.store, millis(self.interval() * 3));
        let call = store.on_catalogue(&PRESENCE);
        store
            .read(call.arg((&self.id, believed, description)))
            .await
    }
}
