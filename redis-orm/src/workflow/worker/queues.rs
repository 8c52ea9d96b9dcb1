//! Checking the queues that a worker is told to serve.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::future::try_join_all;

use crate::workflow::define::Definition;
use crate::workflow::store::Store;
use crate::workflow::types::WorkflowGraph;
use crate::{Error, Result};

/// Refuses a queue that no job of these workflows uses. Their stored graphs count too, since a run
/// keeps the queues that it started with.
pub(super) async fn check(
    store: &Store,
    workflows: &[&Arc<Definition>],
    queues: &[String],
) -> Result<()> {
    let mut used: BTreeSet<_> = workflows
        .iter()
        .flat_map(|code| queues_of(&code.graph))
        .collect();
    if queues.iter().all(|queue| used.contains(queue)) {
        return Ok(());
    }
    let stored = store
        .partitions()
        .map(|partition| store.definitions(partition));
    for stored in try_join_all(stored).await?.into_iter().flatten() {
        if workflows
            .iter()
            .any(|code| code.graph.name == stored.graph.name)
        {
            used.extend(queues_of(&stored.graph));
        }
    }
    let Some(unknown) = queues.iter().find(|queue| !used.contains(*queue)) else {
        return Ok(());
    };
    let distance = |known: &&String| strsim::damerau_levenshtein(unknown, known);
    let nearest = used
        .iter()
        .min_by_key(distance)
        .expect("a workflow has a job");
    Err(Error::config(format!(
        "no job of the worker's workflows uses the queue `{unknown}`; did you mean `{nearest}`?"
    )))
}

fn queues_of(graph: &WorkflowGraph) -> impl Iterator<Item = String> {
    graph.jobs.iter().map(|job| job.queue.clone())
}
