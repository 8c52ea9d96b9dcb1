//! Counts of runs and depths of queues, for one scope or for many together.

use std::collections::BTreeMap;

use futures_util::future::try_join_all;
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use tracing::{Instrument, debug_span};

use super::tools::Workflows;
use crate::workflow::store::{Store, if_found};
use crate::workflow::types::{QueueDepth, RunCounts, WorkerInfo, WorkflowInfo};
use crate::{Db, Error, Result};

/// How many scopes are read at once.
pub(super) const SCOPES_AT_ONCE: usize = 16;

impl Workflows {
    /// Makes [`list`](Self::list), [`get`](Self::get), [`queues`](Self::queues) and [`throughput`](Self::throughput)
    /// count every scope inside this one too. They then scan the server's keys, as [`Db::scopes`] does.
    #[must_use]
    pub fn with_scopes(mut self) -> Self {
        self.with_scopes = true;
        self
    }

    /// Every stored workflow, by name.
    pub async fn list(&self) -> Result<Vec<WorkflowInfo>> {
        self.workflows(None)
            .instrument(debug_span!("workflows.list"))
            .await
    }

    /// The workflow with this stored name.
    pub async fn get(&self, name: &str) -> Result<WorkflowInfo> {
        let found = self
            .workflows(Some(name))
            .instrument(debug_span!("workflows.get", name));
        found
            .await?
            .pop()
            .ok_or_else(|| Error::not_found("workflow", name))
    }

    /// The queues that hold jobs, by workflow and name.
    pub async fn queues(&self) -> Result<Vec<QueueDepth>> {
        let mut queues = BTreeMap::<_, QueueDepth>::new();
        for depth in self
            .in_scopes(depths_in)
            .instrument(debug_span!("workflows.queues"))
            .await?
        {
            let queue = queues.entry((depth.workflow.clone(), depth.queue.clone()));
            queue.and_modify(|queue| queue.add(&depth)).or_insert(depth);
        }
        Ok(queues.into_values().collect())
    }

    /// Each has the graph of the outermost scope that stores it.
    async fn workflows(&self, only: Option<&str>) -> Result<Vec<WorkflowInfo>> {
        let (mut workflows, only) = (BTreeMap::<_, WorkflowInfo>::new(), only.map(str::to_owned));
        for info in self
            .in_scopes(move |db| workflows_in(db, only.clone()))
            .await?
        {
            let (known, more) = (workflows.entry(info.graph.name.clone()), info.runs);
            let add = |WorkflowInfo { runs, .. }: &mut WorkflowInfo| {
                runs.prepared += more.prepared;
                runs.running += more.running;
                runs.finished += more.finished;
                runs.failed += more.failed;
                runs.stopped += more.stopped;
            };
            known.and_modify(add).or_insert(info);
        }
        Ok(workflows.into_values().collect())
    }

    pub(super) async fn in_scopes<T, F: Future<Output = Result<Vec<T>>>>(
        &self,
        read: impl Fn(Db) -> F,
    ) -> Result<Vec<T>> {
        let mut scopes = vec![self.db.clone()];
        if self.with_scopes {
            scopes.extend(Store::open(&self.db).await?.nested_scopes().await?);
        }
        stream::iter(scopes)
            .map(read)
            .buffered(SCOPES_AT_ONCE)
            .try_concat()
            .await
    }
}

pub(super) async fn workflows_in(db: Db, only: Option<String>) -> Result<Vec<WorkflowInfo>> {
    let store = Store::open(&db).await?;
    let names = match only {
        Some(name) => vec![name],
        None => store.names().await?,
    };
    let reads = names
        .iter()
        .map(|name| workflow(&store, name).map(if_found));
    Ok(try_join_all(reads).await?.into_iter().flatten().collect())
}

async fn workflow(store: &Store, name: &str) -> Result<WorkflowInfo> {
    let graph = store.latest(name).await?.graph.clone();
    let [prepared, running, finished, failed, stopped] = store
        .db()
        .workflows()
        .runs()
        .workflow(name)
        .counts()
        .await?;
    Ok(WorkflowInfo {
        graph,
        runs: RunCounts {
            prepared,
            running,
            finished,
            failed,
            stopped,
        },
    })
}

async fn depths_in(db: Db) -> Result<Vec<QueueDepth>> {
    let store = Store::open(&db).await?;
    let lanes = try_join_all(store.partitions().map(|partition| store.depths(partition))).await?;
    let mut lanes: Vec<_> = lanes.into_iter().flatten().collect();
    lanes.retain(|(_, depth)| depth.ready + depth.delayed + depth.limited > 0);
    if !lanes.is_empty() {
        let (workers, paused) = tokio::try_join!(store.workers(), store.paused())?;
        for (definition, depth) in &mut lanes {
            let serves = |worker: &WorkerInfo| {
                worker.serves(&depth.workflow, &definition.fingerprint, &depth.queue)
            };
            (depth.served, depth.paused) =
                (workers.iter().any(serves), paused.contains(&depth.queue));
        }
    }
    Ok(lanes.into_iter().map(|(_, depth)| depth).collect())
}
