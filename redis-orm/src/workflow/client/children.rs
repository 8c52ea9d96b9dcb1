//! Listing a run's children.

use futures_util::FutureExt;
use futures_util::future::try_join_all;
use tracing::Instrument;

use super::run::Run;
use crate::base::page::check_page_size;
use crate::workflow::store::if_found;
use crate::workflow::types::{RunId, RunSummary, limits};
use crate::{Page, Result};

impl<W> Run<W> {
    /// Up to `limit` of the runs that its `start` statements have created, oldest first. For the first page `after`
    /// is `None`, and for a later one it is the last page's `next`.
    pub async fn children(
        &self,
        after: Option<RunId>,
        limit: usize,
    ) -> Result<Page<RunSummary, RunId>> {
        async {
            check_page_size(limit, limits::PAGE)?;
            let store = &self.store;
            let (_, mut ids) = tokio::try_join!(
                store.status(self.id()),
                store.children(self.id(), after, limit + 1)
            )?;
            let next = (ids.len() > limit).then(|| ids[limit - 1]);
            ids.truncate(limit);
            let summaries =
                try_join_all(ids.iter().map(|&id| store.summary(id).map(if_found))).await?;
            let rows = summaries.into_iter().flatten().collect();
            Ok(Page { rows, next })
        }
        .instrument(self.span("children"))
        .await
    }
}
