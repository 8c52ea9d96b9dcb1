//! Queries: a filter, an order and a window, and the ways to run them.

use std::fmt;
use std::sync::Arc;

use futures_util::stream::{self, BoxStream, StreamExt, TryStreamExt};
use serde::Serialize;
use tracing::Instrument;

use super::filter::Filter;
use super::matches::Matches;
use super::record::Record;
use super::sort::SortArg;
use crate::base::page::{Cursor, check_page_size};
use crate::model::query::order::{Order, Position};
use crate::model::query::path::Sequence;
use crate::model::query::plan::Plan;
use crate::model::query::search::Search;
use crate::model::schema::model::{Model, memo_of};
use crate::model::write::shared::Shared;
use crate::value::to_key;
use crate::{Error, Page, Result};

/// A question about a table, from [`Table::find`](crate::Table::find) or [`Table::all`](crate::Table::all).
///
/// The answer is what filtering and sorting a `Vec` of the records would give; with no `order_by`
/// it is in the order of ids. It is not a snapshot: every row is whole and matches, and a record that
/// matches and does not change meanwhile is returned exactly once.
#[must_use = "a query does nothing until it is run, by `list` for one"]
pub struct Query<M> {
    pub(super) table: Arc<Shared>,
    pub(super) filter: Filter<M>,
    pub(super) order: Order,
    offset: usize,
    limit: Option<usize>,
    cursor: Option<String>,
}

/// How a query would be answered now. From [`Query::explain`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The fields whose indexes it walks: one, or several for an `or`.
    pub indexes: Vec<String>,
    /// The index entries in the ranges that it walks.
    pub candidates: usize,
    /// Whether each candidate is tested against further conditions.
    pub filters: bool,
    /// Whether it reads all the candidates and sorts them. If not, it stops once it has its rows.
    pub sorts: bool,
    /// The fields of a `composite` index that the model lacks, and that would serve the query better.
    pub suggested_composite: Option<Vec<String>>,
}

impl<M: Model> Query<M> {
    pub(super) fn new(table: Arc<Shared>, filter: Filter<M>) -> Self {
        Self {
            table,
            filter,
            order: Order::default(),
            offset: 0,
            limit: None,
            cursor: None,
        }
    }

    /// Sorts by a field. A further call decides among the rows that tie; the last ties go by id, in
    /// the last direction given.
    pub fn order_by(mut self, sort: impl SortArg<M>) -> Self {
        let sort = sort.into_sort();
        self.order.push(sort.index, sort.descending);
        self
    }

    /// Leaves out the first `rows`, unless a cursor says where to start.
    pub fn offset(self, rows: usize) -> Self {
        Self {
            offset: rows,
            ..self
        }
    }

    /// Gives at most `rows`.
    pub fn limit(self, rows: usize) -> Self {
        Self {
            limit: Some(rows),
            ..self
        }
    }

    /// Starts after the [`Page`] that gave this cursor, or at the start for `None`. Text that is
    /// not a cursor for this order gives [`Error::Parse`].
    pub fn after(self, cursor: impl Cursor) -> Self {
        Self {
            cursor: cursor.text().map(str::to_owned),
            ..self
        }
    }

    /// The rows to leave out. A cursor is already past the offset.
    fn skipped(&self) -> usize {
        if self.cursor.is_some() {
            0
        } else {
            self.offset
        }
    }

    /// Whether it gives only some of its matches, so that their order decides which.
    pub(super) fn has_window(&self) -> bool {
        self.offset > 0 || self.limit.is_some() || self.cursor.is_some()
    }

    /// Starts on it. Where order does not matter, any index that has the matches will do.
    pub(super) fn start(self, needs_order: bool) -> Result<Matches<M>> {
        self.start_reading(needs_order, None)
    }

    /// The same, to read only the fields with these names if any are given.
    pub(super) fn start_reading(
        self,
        needs_order: bool,
        selection: Option<Vec<&'static str>>,
    ) -> Result<Matches<M>> {
        let offset = self.skipped();
        let after = self
            .cursor
            .map(|cursor| self.order.parse_cursor(&cursor))
            .transpose()?;
        let order = Some(self.order).filter(|_| needs_order || after.is_some());
        let plan = Plan::new(M::__schema(), self.filter.condition?, order, selection);
        let search = Search::new(&self.table.engine, plan, after, offset, self.limit);
        Ok(Matches::new(self.table, search))
    }

    /// Every record with its position, and the plan whose order those are in.
    async fn rows(self, call: &'static str) -> Result<(Vec<(Position, Record<M>)>, Arc<Plan>)> {
        let mut matches = self.start(true)?;
        let (span, mut rows) = (matches.span(call), Vec::new());
        while let Some(more) = matches.next_records().instrument(span.clone()).await? {
            rows.extend(more);
        }
        Ok((rows, matches.search.plan))
    }

    /// The records.
    pub async fn list(self) -> Result<Vec<Record<M>>> {
        let (rows, _) = self.rows("list").await?;
        Ok(rows.into_iter().map(|(_, record)| record).collect())
    }

    /// The first record.
    pub async fn first(self) -> Result<Option<Record<M>>> {
        let limit = self.limit.map_or(1, |limit| limit.min(1));
        let (mut rows, _) = self.limit(limit).rows("first").await?;
        Ok(rows.pop().map(|(_, record)| record))
    }

    /// As many records as the limit allows, and a cursor for [`after`](Self::after) if there are more.
    /// A limit of 0 gives [`Error::Refused`].
    pub async fn page(self) -> Result<Page<Record<M>>> {
        let size = self.limit.unwrap_or(usize::MAX);
        check_page_size(size, usize::MAX)?;
        let (mut rows, plan) = self.limit(size.saturating_add(1)).rows("page").await?;
        let more = rows.len() > size;
        rows.truncate(size);
        let next = rows
            .last()
            .filter(|_| more)
            .map(|(position, _)| plan.order.cursor(position));
        Ok(Page {
            rows: rows.into_iter().map(|(_, record)| record).collect(),
            next,
        })
    }

    /// The records, read a page at a time as the stream is polled.
    pub fn stream(self) -> BoxStream<'static, Result<Record<M>>> {
        let pages = stream::try_unfold(self.start(true), |matches| async move {
            let mut matches = matches?;
            let span = matches.span("stream");
            let page = matches.next_records().instrument(span).await?;
            Ok::<_, Error>(page.map(|page| (page, Ok(matches))))
        });
        pages
            .map_ok(|page| stream::iter(page).map(|(_, record)| Ok(record)))
            .try_flatten()
            .boxed()
    }

    /// The ids of the records, which are not read.
    pub async fn ids(self) -> Result<Vec<M::Id>> {
        let matches = self.start(true)?;
        let span = matches.span("ids");
        matches.ids().instrument(span).await
    }

    /// The number of records that [`list`](Self::list) would give.
    pub async fn count(self) -> Result<usize> {
        let (offset, limit) = (self.skipped(), self.limit.unwrap_or(usize::MAX));
        let matches = Self {
            offset: 0,
            limit: None,
            ..self
        }
        .start(false)?;
        let span = matches.span("count");
        let total = matches
            .search
            .count(&matches.table.engine)
            .instrument(span)
            .await?;
        Ok(total.saturating_sub(offset).min(limit))
    }

    /// The number of matches that sort before `record`: its place on a leaderboard, from 0. The offset,
    /// the limit and the cursor play no part.
    pub async fn rank(mut self, record: &Record<M>) -> Result<usize> {
        self.order.reverse();
        let position = self
            .order
            .position(&memo_of::<M>(record, record.id()), &to_key(record.id()));
        Self {
            cursor: Some(self.order.cursor(&position)),
            offset: 0,
            limit: None,
            ..self
        }
        .count()
        .await
    }

    /// Deletes the records, a batch at a time, and gives their number. Each is deleted only while it matches.
    ///
    /// If a field of the filter keeps changing in one of them, the others are deleted and the result is
    /// [`Error::Conflict`].
    pub async fn delete(self) -> Result<usize> {
        let needs_order = self.has_window();
        let matches = self.start(needs_order)?;
        let span = matches.span("delete");
        matches.delete().instrument(span).await
    }

    /// Calls `change` on each record and saves it, a batch at a time, and gives the number that changed.
    ///
    /// Each is changed once, and only while it matches. `change` runs again for one that someone else changed
    /// meanwhile. The first error ends the call, and the records that were saved until then stay so.
    pub async fn update(mut self, change: impl FnMut(&mut M) + Send) -> Result<usize> {
        // In the order of ids no change can move a record ahead of the query.
        let has_window = self.has_window();
        if !has_window {
            self.order = Order::default();
        }
        let matches = self.start(true)?;
        let span = matches.span("update");
        matches.update(has_window, change).instrument(span).await
    }

    /// Says which index the query would use, and at what cost, without running it.
    pub async fn explain(self) -> Result<Explanation> {
        let Matches {
            table, mut search, ..
        } = self.start(true)?;
        let (plan, path, candidates) = table
            .traced("explain", search.choice(&table.engine))
            .await?;
        let path = &plan.paths[path];
        Ok(Explanation {
            indexes: path
                .labels
                .iter()
                .map(|label| M::__schema().index_name(label))
                .collect(),
            candidates,
            filters: !plan.is_exact(path),
            sorts: path.sequence == Sequence::Unsorted,
            suggested_composite: plan.advice(),
        })
    }
}

impl<M> Clone for Query<M> {
    fn clone(&self) -> Self {
        let Self {
            table,
            filter,
            order,
            cursor,
            ..
        } = self;
        Self {
            table: table.clone(),
            filter: filter.clone(),
            order: order.clone(),
            cursor: cursor.clone(),
            ..*self
        }
    }
}

impl<M> fmt::Debug for Query<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut query = f.debug_struct("Query");
        query
            .field("table", &self.table.engine.shards.keys.key(0, "…"))
            .field("offset", &self.offset)
            .field("limit", &self.limit);
        query.finish_non_exhaustive()
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "index on {}: {} candidates",
            self.indexes.join(" or "),
            self.candidates
        )?;
        f.write_str(if self.filters { ", each tested" } else { "" })?;
        f.write_str(if self.sorts {
            ", all read and sorted"
        } else {
            ", in order"
        })?;
        match &self.suggested_composite {
            Some(fields) => write!(
                f,
                "; `composite = [(\"{}\")]` would help",
                fields.join("\", \"")
            ),
            None => Ok(()),
        }
    }
}
