//! A query under way, with the model's type: decoding what a search finds, and deleting it.

use std::collections::HashSet;
use std::marker::PhantomData;
use std::sync::Arc;

use super::record::Record;
use crate::model::query::order::Position;
use crate::model::query::search::Search;
use crate::model::schema::model::{Model, memo_of, parse_id};
use crate::model::write::bulk::apply_each;
use crate::model::write::cascade::delete_each;
use crate::model::write::op::Op;
use crate::model::write::retry::Backoff;
use crate::model::write::send::found;
use crate::model::write::shared::Shared;
use crate::value::to_key;
use crate::{Error, Result};

/// How often `delete` tries a record in which a field of the filter changes just before it is to go.
const DELETE_ATTEMPTS: usize = 16;

pub(super) struct Matches<M> {
    pub(super) table: Arc<Shared>,
    pub(super) search: Search,
    model: PhantomData<fn() -> M>,
}

impl<M: Model> Matches<M> {
    pub(super) fn new(table: Arc<Shared>, search: Search) -> Self {
        Self {
            table,
            search,
            model: PhantomData,
        }
    }

    pub(super) fn span(&self, call: &'static str) -> tracing::Span {
        self.table.engine.shards.span(call)
    }

    fn accepts(&self, key: &str, record: &Record<M>) -> bool {
        self.search
            .accepts(key, || memo_of::<M>(record, record.id()))
    }

    /// The next records, or `None` at the end. There may be none before the end.
    pub(super) async fn next_records(&mut self) -> Result<Option<Vec<(Position, Record<M>)>>> {
        self.next_records_if(|_| true).await
    }

    async fn next_records_if(
        &mut self,
        mut wants: impl FnMut(&str) -> bool,
    ) -> Result<Option<Vec<(Position, Record<M>)>>> {
        let Some(rows) = self.search.rows(&self.table.engine).await? else {
            return Ok(None);
        };
        let mut records = Vec::with_capacity(rows.len());
        for (position, key, row) in rows {
            let record = Record::from_row(&self.table, parse_id::<M>(&key)?, &key, row)?;
            if self.accepts(&key, &record) && wants(&key) {
                records.push((position, record));
            }
        }
        self.search.count_taken(records.len());
        Ok(Some(records))
    }

    pub(super) async fn ids(mut self) -> Result<Vec<M::Id>> {
        let mut ids = Vec::new();
        while let Some(keys) = self.search.ids(&self.table.engine).await? {
            for key in keys {
                ids.push(parse_id::<M>(&key)?);
            }
        }
        Ok(ids)
    }

    /// Deletes each record while it matches, and gives their number.
    pub(super) async fn delete(mut self) -> Result<usize> {
        let fields = M::__schema().fields_of(&self.search.plan.filter_labels());
        if self.search.plan.conjuncts.is_empty() {
            return self.delete_unread().await;
        }
        let (mut deleted, mut conflict) = (0, None);
        while let Some(page) = self.next_records().await? {
            let mut records = Vec::from_iter(page.into_iter().map(|(_, record)| record));
            for attempt in 1..=DELETE_ATTEMPTS {
                let ops =
                    Vec::from_iter(records.iter().map(|record| record.deletion_while(&fields)));
                let outcomes = delete_each(&self.table.engine, ops).await;
                let mut changed = Vec::new();
                for (outcome, record) in outcomes.into_iter().zip(&records) {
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
                records = self.reload_matching(changed).await?;
            }
        }
        conflict.map_or(Ok(deleted), Err)
    }

    /// Changes each record once, while it matches, and gives the number that `change` did change. If a changed
    /// record `may_come_again`, those that were seen are remembered.
    pub(super) async fn update(
        mut self,
        may_come_again: bool,
        mut change: impl FnMut(&mut M),
    ) -> Result<usize> {
        let (mut updated, mut seen) = (0, HashSet::new());
        while let Some(page) = self
            .next_records_if(|id| !may_come_again || seen.insert(id.to_owned()))
            .await?
        {
            let mut records = Vec::from_iter(page.into_iter().map(|(_, record)| record));
            let mut backoff = Backoff::new(self.table.engine.timeout);
            while !records.is_empty() {
                let (mut ops, mut ids, mut stale) = (Vec::new(), Vec::new(), Vec::new());
                for mut record in records {
                    change(&mut record);
                    if let (op, Some(_)) = record.changes()? {
                        ops.push(op);
                        ids.push(record.id().clone());
                    }
                }
                for (outcome, id) in apply_each(&self.table.engine, ops)
                    .await
                    .into_iter()
                    .zip(ids)
                {
                    match found(outcome) {
                        Err(Error::Conflict { .. }) => stale.push(id),
                        outcome => updated += usize::from(outcome?),
                    }
                }
                if let Some(id) = stale.first()
                    && !backoff.again().await
                {
                    return Err(M::__schema().conflict(&to_key(id)));
                }
                records = self.reload_matching(stale).await?;
            }
        }
        Ok(updated)
    }

    /// The records with these ids as they are now, but for those that no longer match.
    async fn reload_matching(&self, ids: Vec<M::Id>) -> Result<Vec<Record<M>>> {
        let records = Record::<M>::get_many(&self.table, ids, false).await?;
        let matches = |record: &Record<M>| self.accepts(&to_key(record.id()), record);
        Ok(records.into_iter().flatten().filter(matches).collect())
    }

    /// With no filter nothing needs reading, so records that no longer decode go too.
    async fn delete_unread(mut self) -> Result<usize> {
        let (engine, mut deleted) = (&self.table.engine, 0);
        while let Some(ids) = self.search.ids(engine).await? {
            let ops = Vec::from_iter(ids.iter().map(|id| Op::delete(engine.schema, id, None)));
            for outcome in delete_each(engine, ops).await {
                deleted += usize::from(found(outcome)?);
            }
        }
        Ok(deleted)
    }
}
