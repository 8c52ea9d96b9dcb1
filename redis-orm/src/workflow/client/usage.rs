//! What workflows use: the permits of their limits, and memory.

use std::collections::BTreeMap;

use futures_util::future::try_join_all;
use tracing::{Instrument, debug_span};

use super::overview::workflows_in;
use super::tools::Workflows;
use crate::workflow::store::{Store, if_found};
use crate::workflow::types::{LimitInfo, RunStatus};
use crate::{Db, Result};

/// How many runs of one workflow and status are measured.
const SAMPLE: usize = 4;

impl Workflows {
    /// The limits that this scope's workflows declare, with their keys that are in use. If there is any limit, it
    /// scans the server's keys.
    pub async fn limits(&self) -> Result<Vec<LimitInfo>> {
        async { Store::open(&self.db).await?.limits().await }
            .instrument(debug_span!("workflows.limits"))
            .await
    }

    /// About how many bytes the ended runs of each workflow hold, by the workflow's name. It is an estimate from
    /// the newest few runs of each status.
    pub async fn ended_bytes(&self) -> Result<BTreeMap<String, u64>> {
        let (measuring, mut all) = (self.in_scopes(ended_bytes_in), BTreeMap::new());
        for (workflow, bytes) in measuring
            .instrument(debug_span!("workflows.ended_bytes"))
            .await?
        {
            *all.entry(workflow).or_default() += bytes;
        }
        Ok(all)
    }
}

async fn ended_bytes_in(db: Db) -> Result<Vec<(String, u64)>> {
    let (store, mut estimates) = (Store::open(&db).await?, Vec::new());
    for workflow in workflows_in(db.clone(), None).await? {
        let (name, counts) = (workflow.graph.name, workflow.runs);
        for (status, count) in [
            (RunStatus::Finished, counts.finished),
            (RunStatus::Failed, counts.failed),
            (RunStatus::Stopped, counts.stopped),
        ] {
            if count == 0 {
                continue;
            }
            let runs = db.workflows().runs().workflow(&name).status(status);
            let (ids, store) = (runs.ids(&store, SAMPLE).await?, &store);
            let measure = |id| async move { if_found(store.bytes_of(id).await) };
            let sizes = try_join_all(ids.into_iter().map(measure)).await?;
            let measured = sizes.iter().flatten().count().max(1) as u64;
            let mean = sizes.iter().flatten().sum::<u64>() / measured;
            estimates.push((name.clone(), mean * count));
        }
    }
    Ok(estimates)
}
