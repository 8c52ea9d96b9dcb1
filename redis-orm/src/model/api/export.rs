//! Copying records out of a table.

use std::collections::BTreeMap;

use futures_util::stream::{self, BoxStream, StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};
use tracing::Instrument;

use super::table::Table;
use crate::model::schema::model::Model;
use crate::model::store::show::show;
use crate::{Error, Result};

/// The records that an export reads at once.
const READ_AHEAD: usize = 64;

/// A record as [`Table::export`] gives it and [`Table::import`] takes it. Write it in any serde format.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Exported {
    /// Its id, as in [`RecordInfo::id`](crate::RecordInfo::id).
    pub id: String,
    /// The text of each stored field, as in [`RecordInfo::fields`](crate::RecordInfo::fields).
    pub fields: BTreeMap<String, String>,
    /// When it expires, in Unix milliseconds.
    pub deadline_ms: Option<u64>,
}

impl<M: Model> Table<M> {
    /// Every record with its id and its deadline, read a page at a time as the stream is polled. Like any
    /// query it is not a snapshot. Fields that the model does not have are included.
    pub fn export(&self) -> BoxStream<'static, Result<Exported>> {
        let pages = stream::try_unfold(self.all().start(true), |matches| async move {
            let mut matches = matches?;
            let span = matches.span("export");
            let ids = matches
                .search
                .ids(&matches.table.engine)
                .instrument(span)
                .await?;
            Ok::<_, Error>(ids.map(|ids| (stream::iter(ids).map(Ok), Ok(matches))))
        });
        let table = self.shared.clone();
        let read = move |id: String| {
            let table = table.clone();
            async move {
                let shown = show(&table.engine.shards, &id).await?;
                Ok(shown.map(|shown| Exported {
                    id,
                    fields: shown.texts(),
                    deadline_ms: shown.deadline_ms,
                }))
            }
        };
        let records = pages.try_flatten().map_ok(read).try_buffered(READ_AHEAD);
        records
            .filter_map(|record| std::future::ready(record.transpose()))
            .boxed()
    }
}
