//! Changing a record by its id, without losing anyone else's change.

use std::fmt;

use futures_util::future::BoxFuture;

use super::combine::combine;
use super::record::Record;
use super::table::Table;
use crate::model::schema::column::Column;
use crate::model::schema::kind::Changeable;
use crate::model::schema::model::Model;
use crate::model::write::retry::Backoff;
use crate::value::{Addable, Arg, IdArg, to_key};
use crate::{Error, Result};

/// Changes a value, or names the field that overflows.
type Step<M> = Box<dyn Fn(&mut M) -> Result<(), &'static str> + Send + Sync>;

/// Changes to the fields of one record, from [`Table::update`]. Await it to apply them all in one
/// step, and get the record as it then is.
#[must_use = "an update does nothing until it is awaited"]
pub struct Update<M: Model> {
    table: Table<M>,
    id: M::Id,
    steps: Vec<Step<M>>,
    if_match: Option<String>,
}

impl<M: Model> Table<M> {
    /// Starts an update of the record with this id. A missing record gives [`Error::NotFound`].
    pub fn update(&self, id: impl IdArg<M::Id>) -> Update<M> {
        Update {
            table: self.clone(),
            id: id.into_id(),
            steps: Vec::new(),
            if_match: None,
        }
    }

    /// Loads a record, calls `change` on it and saves it; again from the start if it changed meanwhile.
    ///
    /// A missing record gives [`Error::NotFound`]. [`Error::Conflict`] comes only when other writers
    /// have won for the whole of the `Db`'s time-out.
    pub fn modify<'a>(
        &'a self,
        id: impl IdArg<M::Id>,
        mut change: impl FnMut(&mut M) + Send + 'a,
    ) -> BoxFuture<'a, Result<Record<M>>> {
        let change = move |record: &mut Record<M>| {
            change(record);
            Ok(())
        };
        let id = id.into_id();
        Box::pin(self.traced("modify", async move { self.retry(&id, change).await? }))
    }

    /// [`modify`](Self::modify), with a `change` that may refuse. Its error is the result, and nothing is written.
    pub fn try_modify<'a, E: From<Error> + Send + 'a>(
        &'a self,
        id: impl IdArg<M::Id>,
        mut change: impl FnMut(&mut M) -> Result<(), E> + Send + 'a,
    ) -> BoxFuture<'a, Result<Record<M>, E>> {
        let id = id.into_id();
        let retry = async move { self.retry(&id, |record| change(record)).await? };
        Box::pin(self.traced("try_modify", retry))
    }

    /// Makes attempts until one meets no conflict. The inner error is that of `change`.
    pub(super) async fn retry<E>(
        &self,
        id: &M::Id,
        mut change: impl FnMut(&mut Record<M>) -> Result<(), E> + Send,
    ) -> Result<Result<Record<M>, E>> {
        match self.attempt(id, &mut change).await {
            Err(Error::Conflict { .. }) => {}
            outcome => return outcome,
        }
        let engine = self.engine();
        let key = engine.shards.keys.record(&to_key(id));
        let _lock = self.shared.locks.lock(&key, engine.timeout).await;
        let mut backoff = Backoff::new(engine.timeout);
        loop {
            let conflict = match self.attempt(id, &mut change).await {
                Err(conflict @ Error::Conflict { .. }) => conflict,
                outcome => return outcome,
            };
            if !backoff.again().await {
                return Err(conflict);
            }
        }
    }

    pub(super) async fn attempt<E>(
        &self,
        id: &M::Id,
        change: &mut (impl FnMut(&mut Record<M>) -> Result<(), E> + Send),
    ) -> Result<Result<Record<M>, E>> {
        let mut record = Record::<M>::load(&self.shared, id).await?;
        if let Err(refusal) = change(&mut record) {
            return Ok(Err(refusal));
        }
        record.save().await?;
        Ok(Ok(record))
    }
}

impl<M: Model> Update<M> {
    /// Makes the update give [`Error::Conflict`] unless the record's [`etag`](Record::etag) is in `header`, the
    /// value of HTTP's `If-Match`: a list of tags, or `*` for any. A weak tag matches nothing.
    pub fn if_match(mut self, header: impl Into<String>) -> Self {
        self.if_match = Some(header.into());
        self
    }

    /// Sets a field.
    pub fn set<T, K: Changeable>(self, field: Column<M, T, K>, value: impl Arg<T>) -> Self
    where
        T: Clone + Send + Sync + 'static,
    {
        let value = value.into_value();
        self.step(field, move |_| Some(value.clone()))
    }

    /// Adds to a number. A sum that its type cannot hold gives [`Error::Overflow`].
    pub fn add<T, K: Changeable, A: Send + Sync + 'static>(
        self,
        field: Column<M, T, K>,
        amount: A,
    ) -> Self
    where
        T: Addable<A> + 'static,
    {
        self.step(field, move |old| old.step(&amount, false))
    }

    /// Subtracts from a number. A result that its type cannot hold, such as an unsigned one below
    /// zero, gives [`Error::Overflow`].
    pub fn sub<T, K: Changeable, A: Send + Sync + 'static>(
        self,
        field: Column<M, T, K>,
        amount: A,
    ) -> Self
    where
        T: Addable<A> + 'static,
    {
        self.step(field, move |old| old.step(&amount, true))
    }

    fn step<T: 'static, K>(
        mut self,
        Column { place, name, .. }: Column<M, T, K>,
        next: impl Fn(&T) -> Option<T> + Send + Sync + 'static,
    ) -> Self {
        self.steps.push(Box::new(move |value| {
            let field = place(value);
            *field = next(field).ok_or(name)?;
            Ok(())
        }));
        self
    }
}

impl<M: Model> IntoFuture for Update<M> {
    type Output = Result<Record<M>>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        let Self {
            table,
            id,
            steps,
            if_match,
        } = self;
        let is_conditional = if_match.is_some();
        let change = move |record: &mut Record<M>| {
            let names = |tag: &str| tag.trim() == "*" || tag.trim() == record.etag();
            if if_match
                .as_ref()
                .is_some_and(|header| !header.split(',').any(names))
            {
                return Err(M::__schema().conflict(&to_key(record.id())));
            }
            steps
                .iter()
                .try_for_each(|step| step(record))
                .map_err(|field| Error::Overflow {
                    model: M::__schema().name(),
                    id: to_key(record.id()),
                    field: field.to_owned(),
                })
        };
        Box::pin(async move {
            let update = async {
                match is_conditional {
                    true => Box::pin(table.retry(&id, change)).await?,
                    false => combine(&table, &id, std::sync::Arc::new(change)).await,
                }
            };
            table.traced("update", update).await
        })
    }
}

impl<M: Model> fmt::Debug for Update<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Update")
            .field("table", &self.table)
            .field("id", &to_key(&self.id))
            .finish_non_exhaustive()
    }
}
