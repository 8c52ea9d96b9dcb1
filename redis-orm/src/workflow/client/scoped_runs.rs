//! One query over the runs of many scopes.

use std::cmp::Reverse;

use futures_util::future::try_join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use tracing::{Instrument, debug_span};

use super::list::Runs;
use super::overview::SCOPES_AT_ONCE;
use crate::base::page::check_page_size;
use crate::workflow::store::{Store, if_found};
use crate::workflow::types::{RunId, RunStatus, ScopedRun, limits};
use crate::{Error, Page, Result};

/// A query over the runs of several scopes, from [`Runs::with_scopes`]. Each call asks every scope, a few at a time.
#[derive(Debug, Clone)]
#[must_use = "call `page` or `count`, or act on the runs"]
pub struct ScopedRuns(Vec<Runs>);

impl Runs {
    /// The same query, here and in every scope inside this one. To find those, it scans the server's keys.
    pub async fn with_scopes(self) -> Result<ScopedRuns> {
        let nested = async { Store::open(&self.db).await?.nested_scopes().await };
        let mut all = vec![self.clone()];
        for db in nested.instrument(debug_span!("runs.with_scopes")).await? {
            let mut runs = self.clone();
            runs.db = db;
            all.push(runs);
        }
        Ok(ScopedRuns(all))
    }
}

/// The query in its own scope alone.
impl From<Runs> for ScopedRuns {
    fn from(runs: Runs) -> Self {
        Self(vec![runs])
    }
}

impl ScopedRuns {
    /// Only those with this status, in place of any other that the query has.
    pub fn status(self, status: RunStatus) -> Self {
        Self(self.0.into_iter().map(|runs| runs.status(status)).collect())
    }

    /// How many there are.
    pub async fn count(&self) -> Result<u64> {
        self.sum(|runs| async move { runs.count().await }).await
    }

    /// Up to `limit` runs, newest first. For the first page `after` is `None`, and for a later one it is the last
    /// page's `next`.
    pub async fn page(&self, after: Option<RunId>, limit: usize) -> Result<Page<ScopedRun, RunId>> {
        check_page_size(limit, limits::PAGE)?;
        let search = move |runs: Runs| async move {
            let store = Store::open(&runs.db).await?;
            let ids = runs.clone().after(after).ids(&store, limit + 1).await?;
            let place = |id| (id, store.clone(), runs.clone());
            Ok::<_, Error>(Vec::from_iter(ids.into_iter().map(place)))
        };
        let mut searches = stream::iter(self.0.clone())
            .map(search)
            .buffer_unordered(SCOPES_AT_ONCE);
        let mut newest = Vec::new();
        while let Some(found) = searches.try_next().await? {
            newest.extend(found);
            newest.sort_by_key(|(id, ..)| Reverse(*id));
            newest.truncate(limit + 1);
        }
        let next = (newest.len() > limit).then(|| newest[limit - 1].0);
        newest.truncate(limit);
        let read = |(id, store, runs): (RunId, Store, Runs)| async move {
            let summary = if_found(store.summary(id).await)?.filter(|run| runs.still_matches(run));
            let scope = runs.db.scope_path();
            Ok::<_, Error>(summary.map(|summary| ScopedRun { scope, summary }))
        };
        let rows = try_join_all(newest.into_iter().map(read)).await?;
        let rows = rows.into_iter().flatten().collect();
        Ok(Page { rows, next })
    }

    /// Does as [`Runs::resume`] does, in each scope.
    pub async fn resume(&self) -> Result<u64> {
        self.sum(|runs| async move { runs.resume().await }).await
    }

    /// Does as [`Runs::stop`] does, in each scope.
    pub async fn stop(&self) -> Result<u64> {
        self.sum(|runs| async move { runs.stop().await }).await
    }

    /// Does as [`Runs::delete`] does, in each scope.
    pub async fn delete(&self) -> Result<u64> {
        self.sum(|runs| async move { runs.delete().await }).await
    }

    async fn sum<F: Future<Output = Result<u64>>>(&self, ask: fn(Runs) -> F) -> Result<u64> {
        let answers = stream::iter(self.0.clone())
            .map(ask)
            .buffer_unordered(SCOPES_AT_ONCE);
        Ok(answers.try_collect::<Vec<_>>().await?.iter().sum())
    }
}
