//! Listing and counting runs.

use std::fmt::Display;
use std::time::SystemTime;

use futures_util::FutureExt;
use futures_util::future::try_join_all;
use tracing::{Instrument, debug_span};

use crate::base::page::check_page_size;
use crate::workflow::define::{Declaration, Workflow};
use crate::workflow::store::{ListFilter, Listed, Store, if_found};
use crate::workflow::types::{RunId, RunLink, RunStatus, RunSummary, limits};
use crate::{Db, Error, Page, Result};

const DEFAULT_PAGE: usize = 50;

impl Db {
    /// The runs of a workflow, newest first.
    pub fn runs<W: Workflow>(&self) -> Runs {
        Runs {
            refusal: Declaration::of::<W>(self).err(),
            ..Runs::new(self.clone()).workflow(&W::graph().name)
        }
    }
}

/// A query over runs, newest first.
#[derive(Debug, Clone)]
#[must_use = "call `page` or `count`, or act on the runs"]
pub struct Runs {
    pub(super) db: Db,
    workflow: Option<String>,
    pub(super) filter: ListFilter,
    limit: usize,
    /// Why the query cannot be answered, which is reported when it is run.
    refusal: Option<Error>,
}

/// What the indexes of a query hold.
#[derive(Default)]
struct Found {
    /// In the order of [`RunStatus::ALL`].
    counts: [u64; RunStatus::ALL.len()],
    ids: Vec<RunId>,
}

impl Runs {
    pub(super) fn new(db: Db) -> Self {
        Self {
            db,
            workflow: None,
            filter: ListFilter::default(),
            limit: DEFAULT_PAGE,
            refusal: None,
        }
    }

    /// Only those of the workflow with this stored name.
    pub fn workflow(mut self, name: impl Into<String>) -> Self {
        self.workflow = Some(name.into());
        self
    }

    /// Only those with this status.
    pub fn status(mut self, status: RunStatus) -> Self {
        self.filter.status = Some(status);
        self
    }

    /// Only those tied to this entity: `link("User", 10)` for `link User(user_id)`.
    pub fn link(mut self, label: &str, id: impl Display) -> Self {
        self.filter.link = Some(RunLink {
            label: label.to_owned(),
            id: id.to_string(),
        });
        self
    }

    /// Only those created at `time` or later.
    pub fn since(mut self, time: impl Into<SystemTime>) -> Self {
        self.filter.from = Some(RunId::first_at(time.into()));
        self
    }

    /// Only those created before `time`.
    pub fn until(self, time: impl Into<SystemTime>) -> Self {
        self.after(RunId::first_at(time.into()))
    }

    /// Only those listed after this one, which are older. It takes a page's `next`; `None` changes nothing.
    pub fn after(mut self, id: impl Into<Option<RunId>>) -> Self {
        self.filter.below = self.filter.below.into_iter().chain(id.into()).min();
        self
    }

    /// The size of a page, from 1 to 500. The default is 50.
    pub fn limit(mut self, limit: usize) -> Self {
        self.limit = limit;
        self
    }

    /// How many there are.
    pub async fn count(&self) -> Result<u64> {
        Ok(self
            .counts()
            .instrument(debug_span!("runs.count"))
            .await?
            .iter()
            .sum())
    }

    /// The first page, newest first. Give its `next` to [`after`](Self::after) for the one that follows.
    pub async fn page(&self) -> Result<Page<RunSummary, RunId>> {
        async {
            check_page_size(self.limit, limits::PAGE)?;
            let store = Store::open(&self.db).await?;
            let mut ids = self.ids(&store, self.limit + 1).await?;
            let next = (ids.len() > self.limit).then(|| ids[self.limit - 1]);
            ids.truncate(self.limit);
            let summaries =
                try_join_all(ids.iter().map(|&id| store.summary(id).map(if_found))).await?;
            let wanted = |run: &RunSummary| self.still_matches(run);
            let runs = summaries.into_iter().flatten().filter(wanted).collect();
            Ok(Page { rows: runs, next })
        }
        .instrument(debug_span!("runs.page"))
        .await
    }

    /// Whether a run that was listed has kept the status that it was listed for.
    pub(super) fn still_matches(&self, run: &RunSummary) -> bool {
        self.filter.status.is_none_or(|status| status == run.status)
    }

    /// The ids of the first `most` runs.
    pub(super) async fn ids(&self, store: &Store, most: usize) -> Result<Vec<RunId>> {
        let mut ids = self.search(store, most).await?.ids;
        ids.sort_unstable();
        if !self.filter.oldest_first {
            ids.reverse();
        }
        ids.truncate(most);
        Ok(ids)
    }

    pub(super) async fn counts(&self) -> Result<[u64; RunStatus::ALL.len()]> {
        Ok(self.search(&Store::open(&self.db).await?, 0).await?.counts)
    }

    /// Counts the runs, and finds the first `ids` of them in each index.
    async fn search(&self, store: &Store, ids: usize) -> Result<Found> {
        self.refusal.clone().map_or(Ok(()), Err)?;
        let workflows = match &self.workflow {
            Some(name) => vec![name.clone()],
            None => store.names().await?,
        };
        let mut searches = Vec::new();
        for workflow in &workflows {
            for partition in store.partitions() {
                searches.push(self.search_partition(store, partition, workflow, ids));
            }
        }
        let mut all = Found::default();
        for found in try_join_all(searches).await? {
            for (status, count) in found.counts {
                all.counts[status as usize] += count;
            }
            all.ids.extend(found.ids);
        }
        Ok(all)
    }

    async fn search_partition(
        &self,
        store: &Store,
        partition: u8,
        workflow: &str,
        ids: usize,
    ) -> Result<Listed> {
        let list = || store.list(partition, workflow, &self.filter, ids);
        let listed = list().await?;
        if !listed.has_expired_runs {
            return Ok(listed);
        }
        // Expired runs are in the indexes until they are reclaimed, and no worker may be there to do it.
        store.sweep_clean(partition).await?;
        list().await
    }
}
