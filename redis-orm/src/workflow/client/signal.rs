//! Sending signals to a run's waits.

use futures_util::future::BoxFuture;
use serde_json::value::RawValue;
use tracing::Instrument;

use super::run::Run;
use crate::base::sealed::Seal;
use crate::workflow::define::{JobOutput, Location, SignalOf, Workflow};
use crate::workflow::store::{Delivery, Signal};
use crate::workflow::types::{JobAction, limits};
use crate::{Error, Result};

impl<W: Workflow> Run<W> {
    /// Sends a signal to one of its `wait` statements, which keeps it if it has not been reached yet.
    ///
    /// The first signal counts. A second, or one after the time-out or the end of the run, gives
    /// [`Error::Refused`].
    pub fn signal<T, S>(
        &self,
        job: JobOutput<W, T, S>,
        signal: impl SignalOf<S>,
    ) -> BoxFuture<'_, Result<()>> {
        // An `impl Future` would repeat the bound, and so report a signal of the wrong type three times.
        let (name, mut json) = (job.job, Vec::new());
        let written = signal.__write(&mut json, job.signal_equality, Seal);
        Box::pin(async move {
            written.map_err(|error| self.location(name).unwritable(error))?;
            self.send(name, Signal::Typed(&json)).await
        })
    }
}

impl<W> Run<W> {
    /// Offers JSON as the signal of the `wait` with this name, for tools that lack its type.
    ///
    /// It counts once a worker has read it as that type, unless another signal has counted by then. If it cannot be
    /// read, the job's [`errors`](crate::JobMonitor::errors) say why, and the wait goes on.
    pub async fn signal_json(&self, job: impl AsRef<str>, json: &str) -> Result<()> {
        let name = job.as_ref();
        let json: &RawValue =
            serde_json::from_str(json).map_err(|error| self.location(name).unwritable(error))?;
        self.send(name, Signal::Offered(json.get().as_bytes()))
            .await
    }

    fn location<'a>(&'a self, field: &'a str) -> Location<'a> {
        Location {
            workflow: &self.graph().name,
            run: Some(self.id()),
            field,
        }
    }

    async fn send(&self, name: &str, signal: Signal<'_>) -> Result<()> {
        let (graph, id) = (self.graph(), self.id());
        let is_wait =
            |&position: &usize| matches!(graph.jobs[position].action, JobAction::Wait { .. });
        let position = graph.position(name).filter(is_wait);
        let position =
            position.ok_or_else(|| Error::not_found(format!("`wait` of {}", graph.name), name))?;
        let (Signal::Typed(json) | Signal::Offered(json)) = signal;
        Error::check_size(json.len(), limits::PAYLOAD, || {
            format!("the JSON of the signal `{name}`")
        })?;
        let sending = self.store.signal(id, position, signal);
        let reason = match sending.instrument(self.span("signal")).await? {
            Delivery::Taken => return Ok(()),
            Delivery::Second => "it has had its signal already",
            Delivery::Late => "it has timed out",
            Delivery::RunEnded => "the run has ended",
            Delivery::WaitEnded => "it was skipped, or has failed",
            Delivery::Crowded => "it has 1 MiB of signals that no worker has read yet",
        };
        Err(Error::Refused {
            reason: format!("`{name}` of run {id} takes no signal, since {reason}"),
        })
    }
}
