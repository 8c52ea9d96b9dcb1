//! Starting typed runs, and finding them again.

use std::fmt::Display;
use std::time::SystemTime;

use tracing::Instrument;

use super::create;
use super::run::Run;
use super::starting::{Start, span};
use crate::workflow::define::{Declaration, NewRun, Workflow};
use crate::workflow::store::{StartOptions, Store};
use crate::workflow::types::{RunId, limits};
use crate::{Db, Error, Result};

impl Db {
    /// Starts a run with these inputs, once it is awaited. The [`Start`] takes options first.
    pub fn start<W: Workflow>(&self, inputs: W) -> Start<W> {
        Start::new(self, &inputs, StartOptions::default())
    }

    /// Stores a run that does nothing until [`Run::start`].
    pub fn prepare<W: Workflow>(&self, inputs: W) -> Start<W> {
        Start::new(
            self,
            &inputs,
            StartOptions {
                prepared: true,
                ..StartOptions::default()
            },
        )
    }

    /// Starts a run whose first jobs wait until `time`. It is short for `start(inputs).at(time)`.
    pub fn start_at<W: Workflow>(&self, time: impl Into<SystemTime>, inputs: W) -> Start<W> {
        self.start(inputs).at(time)
    }

    /// Gives this workflow's run with `key`, and starts it only if there is none. It is safe to
    /// repeat after any error. [`Run::is_new`] tells which it did.
    pub fn start_once<W: Workflow>(&self, key: impl Display, inputs: W) -> Start<W> {
        Start::new(
            self,
            &inputs,
            StartOptions {
                once: Some(key.to_string()),
                ..StartOptions::default()
            },
        )
    }

    /// Starts up to 100,000 runs, and gives them in order.
    ///
    /// Inputs that cannot be stored are refused before any run starts. If Redis fails midway, the
    /// error is [`Error::PartlyStarted`], which says which runs did start.
    pub fn start_many<W: Workflow>(
        &self,
        inputs: impl IntoIterator<Item = W>,
    ) -> impl Future<Output = Result<Vec<Run<W>>>> + Send {
        let runs = inputs.into_iter().enumerate().map(|(position, inputs)| {
            Error::check_size(position + 1, limits::START_MANY, || {
                "a batch of runs".to_owned()
            })?;
            NewRun::of(&inputs)
        });
        let runs = runs.collect::<Result<Vec<_>>>();
        async move {
            let definition = &Declaration::of::<W>(self)?.definition;
            let (runs, store) = (runs?, Store::open(self).await?);
            let ids = create::many(&store, definition, &runs).await?;
            let handle = |id| Run::new(store.clone(), id, definition.clone()).created();
            Ok(ids.into_iter().map(handle).collect())
        }
        .instrument(span::<W>("start_many"))
    }

    /// The run of this workflow with this id, which is a [`RunId`] or its text.
    pub fn run<W: Workflow>(
        &self,
        id: impl Display,
    ) -> impl Future<Output = Result<Run<W>>> + Send {
        let id = id.to_string().parse::<RunId>();
        async move {
            Declaration::of::<W>(self)?;
            let id = id?;
            let run = Run::<W>::find(Store::open(self).await?, id).await?;
            if run.graph().name != W::graph().name {
                return Err(Error::not_found(format!("{} run", W::graph().name), id));
            }
            Ok(run)
        }
        .instrument(span::<W>("run"))
    }
}
