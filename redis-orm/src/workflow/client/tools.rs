//! Workflows, runs, workers and queues by name, for tools that lack the workflows' types.

use std::fmt::Display;

use tracing::{Instrument, debug_span};

use super::list::Runs;
use super::run::Run;
use super::{create, json_inputs};
use crate::workflow::define::check_name;
use crate::workflow::store::{StartOptions, Store};
use crate::workflow::types::{RunId, WorkerInfo, limits};
use crate::{Db, Error, Result};

impl Db {
    /// The stored workflows and their runs, by name.
    pub fn workflows(&self) -> Workflows {
        Workflows {
            db: self.clone(),
            with_scopes: false,
        }
    }
}

/// Lists and operates workflows without their types. A workflow is stored by its first run, or by
/// the first worker that registers it.
#[derive(Debug, Clone)]
pub struct Workflows {
    pub(super) db: Db,
    pub(super) with_scopes: bool,
}

impl Workflows {
    /// The runs of every workflow, newest first.
    pub fn runs(&self) -> Runs {
        Runs::new(self.db.clone())
    }

    /// The run with this id, which is a [`RunId`] or its text.
    pub fn run(&self, id: impl Display) -> impl Future<Output = Result<Run>> + Send {
        let id = id.to_string().parse::<RunId>();
        async move {
            let id = id?;
            Run::find(Store::open(&self.db).await?, id).await
        }
        .instrument(debug_span!("workflows.run"))
    }

    /// Starts a run of the graph last registered under `name`. `inputs` is a JSON object with
    /// exactly the workflow's inputs; a value of the wrong type fails the first job that uses it.
    ///
    /// `link` is the id of the linked entity. It is needed only if the workflow's `link` is more
    /// than the name of an input that is a string or a number.
    pub async fn start(&self, name: &str, inputs: &str, link: Option<&str>) -> Result<Run> {
        async {
            Error::check_size(inputs.len(), limits::PAYLOAD, || {
                format!("the JSON of the inputs of {name}")
            })?;
            let store = Store::open(&self.db).await?;
            let definition = store.latest(name).await?;
            let run = json_inputs::new_run(&definition.graph, inputs, link)?;
            create::one(store, &definition, run, &StartOptions::default()).await
        }
        .instrument(debug_span!("workflows.start", name))
        .await
    }

    /// Once this returns, no job of `queue` is claimed here or in any nested scope, until
    /// [`unpause`](Self::unpause). Running jobs go on, and runs can still be started.
    pub async fn pause(&self, queue: &str) -> Result<()> {
        self.set_paused(queue, true).await
    }

    /// Undoes a [`pause`](Self::pause) of this scope. One of a scope around it still holds.
    pub async fn unpause(&self, queue: &str) -> Result<()> {
        self.set_paused(queue, false).await
    }

    async fn set_paused(&self, queue: &str, paused: bool) -> Result<()> {
        async {
            check_name(queue, "a queue's name")?;
            if queue.is_empty() {
                return Err(Error::Refused {
                    reason: "a queue's name cannot be empty".to_owned(),
                });
            }
            Store::open(&self.db).await?.set_paused(queue, paused).await
        }
        .instrument(debug_span!("workflows.pause", queue, paused))
        .await
    }

    /// The queues that are paused here, be that by a scope around this one, sorted.
    pub async fn paused(&self) -> Result<Vec<String>> {
        Ok(Vec::from_iter(Store::open(&self.db).await?.paused().await?))
    }

    /// The live workers that serve this scope.
    pub async fn workers(&self) -> Result<Vec<WorkerInfo>> {
        async { Store::open(&self.db).await?.workers().await }
            .instrument(debug_span!("workflows.workers"))
            .await
    }
}
