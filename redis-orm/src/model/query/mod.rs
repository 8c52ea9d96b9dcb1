//! Queries: a filter, an order and a window, and the ways to run them.

mod filter;
mod node;
mod order;
mod plan;
pub(super) mod ranges;
mod search;
mod walk;

use std::fmt;

use futures_util::stream::{self, BoxStream, StreamExt, TryStreamExt};
use serde::Serialize;

pub use filter::Filter;
pub use order::{Sort, SortArg};

use self::order::{Order, Position};
use self::plan::Plan;
use self::search::Search;
use super::encode::Memo;
use super::op::Op;
use super::schema::parse_id;
use super::write::found;
use super::{Model, Record, Table};
use crate::base::page::{Cursor, check_page_size};
use crate::value::to_key;
use crate::{Error, Page, Result};

/// How often `delete` reads again a record in which a field of the filter changed just before it was to go.
const DELETE_ATTEMPTS: usize = 16;

/// A question about a table, from [`Table::find`] or [`Table::all`].
///
/// The answer is what filtering and sorting a `Vec` of the records would give; with no `order_by`
/// it is in the order of ids. It is not a snapshot: every row is whole and matches, and a record that
/// matches and does not change meanwhile is returned exactly once.
#[must_use = "a query does nothing until it is run, by `list` for one"]
pub struct Query<M> {
    table: Table<M>,
    filter: Filter<M>,
    order: Order,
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
}

impl<M: Model> Query<M> {
    pub(super) fn new(table: Table<M>, filter: Filter<M>) -> Self {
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
        self.order.push(sort.into_sort());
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

    /// The search for it. Where order does not matter, any index that has the matches will do.
    fn search(self, needs_order: bool) -> Result<(Table<M>, Search)> {
        let offset = self.skipped();
        let after = self
            .cursor
            .map(|cursor| self.order.parse_cursor(&cursor))
            .transpose()?;
        let order = Some(self.order).filter(|_| needs_order || after.is_some());
        let plan = Plan::new(M::__schema(), self.filter.into_node()?, order);
        let search = Search::new(&self.table.engine, plan, after, offset, self.limit);
        Ok((self.table, search))
    }

    async fn rows(self, call: &'static str) -> Result<(Vec<(Position, Record<M>)>, Search)> {
        let (table, mut search) = self.search(true)?;
        let rows = async {
            let mut rows = Vec::new();
            while let Some(more) = table.next_records(&mut search).await? {
                rows.extend(more);
            }
            Ok(rows)
        };
        table
            .engine
            .traced(call, rows)
            .await
            .map(|rows| (rows, search))
    }

    /// The records.
    pub async fn list(self) -> Result<Vec<Record<M>>> {
        Ok(self
            .rows("list")
            .await?
            .0
            .into_iter()
            .map(|(_, record)| record)
            .collect())
    }

    /// The first record.
    pub async fn first(self) -> Result<Option<Record<M>>> {
        let limit = self.limit.map_or(1, |limit| limit.min(1));
        Ok(self
            .limit(limit)
            .rows("first")
            .await?
            .0
            .pop()
            .map(|(_, record)| record))
    }

    /// As many records as the limit allows, and a cursor for [`after`](Self::after) if there are more.
    /// A limit of 0 gives [`Error::Refused`].
    pub async fn page(self) -> Result<Page<Record<M>>> {
        let size = self.limit.unwrap_or(usize::MAX);
        check_page_size(size, usize::MAX)?;
        let (mut rows, search) = self.limit(size.saturating_add(1)).rows("page").await?;
        let more = rows.len() > size;
        rows.truncate(size);
        let next = rows
            .last()
            .filter(|_| more)
            .map(|(position, _)| search.plan.order.cursor(position));
        Ok(Page {
            rows: rows.into_iter().map(|(_, record)| record).collect(),
            next,
        })
    }

    /// The records, read a page at a time as the stream is polled.
    pub fn stream(self) -> BoxStream<'static, Result<Record<M>>> {
        let pages = stream::try_unfold(self.search(true), |state| async move {
            let (table, mut search) = state?;
            let page = table
                .engine
                .traced("stream", table.next_records(&mut search))
                .await?;
            Ok::<_, Error>(page.map(|page| (page, Ok((table, search)))))
        });
        pages
            .map_ok(|page| stream::iter(page).map(|(_, record)| Ok(record)))
            .try_flatten()
            .boxed()
    }

    /// The ids of the records, which are not read.
    pub async fn ids(self) -> Result<Vec<M::Id>> {
        let (table, mut search) = self.search(true)?;
        let ids = async {
            let mut ids = Vec::new();
            while let hits @ [_, ..] = &search.hits(&table.engine, false).await?[..] {
                search.left -= hits.len();
                for hit in hits {
                    ids.push(parse_id::<M>(&hit.id())?);
                }
            }
            Ok(ids)
        };
        table.engine.traced("ids", ids).await
    }

    /// The number of records that [`list`](Self::list) would give.
    pub async fn count(self) -> Result<usize> {
        let (offset, limit) = (self.skipped(), self.limit.unwrap_or(usize::MAX));
        let (table, search) = Self {
            offset: 0,
            limit: None,
            ..self
        }
        .search(false)?;
        let total = table
            .engine
            .traced("count", search.count(&table.engine))
            .await?;
        Ok(total.saturating_sub(offset).min(limit))
    }

    /// The number of matches that sort before `record`: its place on a leaderboard, from 0. The offset,
    /// the limit and the cursor play no part.
    pub async fn rank(mut self, record: &Record<M>) -> Result<usize> {
        self.order.reverse();
        let position = self
            .order
            .position(&Memo::of::<M>(record, record.id()), &to_key(record.id()));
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
        let needs_order = self.offset > 0 || self.limit.is_some();
        let (table, mut search) = self.search(needs_order)?;
        table
            .engine
            .traced("delete", table.delete_matches(&mut search))
            .await
    }

    /// Says which index the query would use, and at what cost, without running it.
    pub async fn explain(self) -> Result<Explanation> {
        let (table, mut search) = self.search(true)?;
        let (path, candidates) = table
            .engine
            .traced("explain", search.choice(&table.engine))
            .await?;
        let path = &search.plan.paths[path];
        Ok(Explanation {
            indexes: path
                .labels
                .iter()
                .map(|label| M::__schema().index_name(label))
                .collect(),
            candidates,
            filters: !search.plan.is_exact(path),
            sorts: !path.in_order,
        })
    }
}

impl<M: Model> Table<M> {
    async fn next_records(
        &self,
        search: &mut Search,
    ) -> Result<Option<Vec<(Position, Record<M>)>>> {
        let Some(rows) = search.rows(&self.engine).await? else {
            return Ok(None);
        };
        let mut records = Vec::with_capacity(rows.len());
        for (position, key, row) in rows {
            let record = self.record(parse_id::<M>(&key)?, &key, row)?;
            if search.accepts(|| Memo::of::<M>(&record, record.id())) {
                records.push((position, record));
            }
        }
        search.left -= records.len();
        Ok(Some(records))
    }

    async fn delete_matches(&self, search: &mut Search) -> Result<usize> {
        let (engine, mut deleted) = (&self.engine, 0);
        // With no filter nothing needs reading, so records that no longer decode go too.
        while search.plan.conjuncts.is_empty()
            && let hits @ [_, ..] = &search.hits(engine, false).await?[..]
        {
            search.left -= hits.len();
            let ops: Vec<Op> = hits
                .iter()
                .map(|hit| Op::delete(engine.schema, &hit.id(), None))
                .collect();
            for outcome in engine.write_each(ops).await {
                deleted += usize::from(found(outcome)?);
            }
        }
        let mut labels = Vec::new();
        for conjunct in &search.plan.conjuncts {
            conjunct.labels(&mut labels);
        }
        let (fields, mut conflict) = (engine.schema.fields_of(&labels), None);
        while let Some(records) = self.next_records(search).await? {
            let mut records: Vec<Record<M>> =
                records.into_iter().map(|(_, record)| record).collect();
            for attempt in 1..=DELETE_ATTEMPTS {
                let ops: Vec<Op> = records
                    .iter()
                    .map(|record| record.deletion_while(&fields))
                    .collect();
                let mut changed = Vec::new();
                for (outcome, record) in engine.write_each(ops).await.into_iter().zip(&records) {
                    match found(outcome) {
                        Err(Error::Conflict { .. }) if attempt < DELETE_ATTEMPTS => {
                            changed.push(record.id().clone())
                        }
                        Err(error @ Error::Conflict { .. }) => conflict = Some(error),
                        outcome => deleted += usize::from(outcome?),
                    }
                }
                if changed.is_empty() {
                    break;
                }
                records = self
                    .load_many(Ok(changed))
                    .await?
                    .into_iter()
                    .flatten()
                    .collect();
                records.retain(|record| search.accepts(|| Memo::of::<M>(record, record.id())));
            }
        }
        conflict.map_or(Ok(deleted), Err)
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
            .field("table", &self.table)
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
        })
    }
}
