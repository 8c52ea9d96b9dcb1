//! Changing a record by its id, without losing anyone else's change.

use std::fmt;

use futures_util::future::BoxFuture;

use super::record::Record;
use super::table::Table;
use crate::model::schema::column::Column;
use crate::model::schema::kind::Changeable;
use crate::model::schema::model::Model;
use crate::model::write::retry::Backoff;
use crate::value::{Arg, IdArg, Number, to_key};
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
}

impl<M: Model> Table<M> {
    /// Starts an update of the record with this id. A missing record gives [`Error::NotFound`].
    pub fn update(&self, id: impl IdArg<M::Id>) -> Update<M> {
        Update {
            table: self.clone(),
            id: id.into_id(),
            steps: Vec::new(),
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
        let change = move |value: &mut M| {
            change(value);
            Ok(())
        };
        Box::pin(self.traced("modify", self.retry(id.into_id(), change)))
    }

    async fn retry(
        &self,
        id: M::Id,
        mut change: impl FnMut(&mut M) -> Result<()> + Send,
    ) -> Result<Record<M>> {
        match self.attempt(&id, &mut change).await {
            Err(Error::Conflict { .. }) => {}
            outcome => return outcome,
        }
        let engine = self.engine();
        let key = engine.shards.keys.record(&to_key(&id));
        let _lock = self.shared.locks.lock(&key, engine.timeout).await;
        let mut backoff = Backoff::new(engine.timeout);
        loop {
            match self.attempt(&id, &mut change).await {
                Err(Error::Conflict { .. }) if backoff.again().await => {}
                outcome => return outcome,
            }
        }
    }

    async fn attempt(
        &self,
        id: &M::Id,
        change: &mut (impl FnMut(&mut M) -> Result<()> + Send),
    ) -> Result<Record<M>> {
        let mut record = Record::<M>::load(&self.shared, id).await?;
        change(&mut record)?;
        record.save().await?;
        Ok(record)
    }
}

impl<M: Model> Update<M> {
    /// Sets a field.
    pub fn set<T, K: Changeable>(self, field: Column<M, T, K>, value: impl Arg<T>) -> Self
    where
        T: Clone + Send + Sync + 'static,
    {
        let value = value.into_value();
        self.step(field, move |_| Some(value.clone()))
    }

    /// Adds to a number. A sum that its type cannot hold gives [`Error::Overflow`].
    pub fn add<T, K: Changeable>(self, field: Column<M, T, K>, amount: T) -> Self
    where
        T: Number + Send + Sync + 'static,
    {
        self.step(field, move |old| old.plus(&amount))
    }

    /// Subtracts from a number. A result that its type cannot hold, such as an unsigned one below
    /// zero, gives [`Error::Overflow`].
    pub fn sub<T, K: Changeable>(self, field: Column<M, T, K>, amount: T) -> Self
    where
        T: Number + Send + Sync + 'static,
    {
        self.step(field, move |old| old.minus(&amount))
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
        let Self { table, id, steps } = self;
        Box::pin(async move {
            let change = |value: &mut M| {
                steps
                    .iter()
                    .try_for_each(|step| step(value))
                    .map_err(|field| Error::Overflow {
                        model: M::__schema().name(),
                        id: to_key(&id),
                        field: field.to_owned(),
                    })
            };
            table
                .traced("update", table.retry(id.clone(), change))
                .await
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
