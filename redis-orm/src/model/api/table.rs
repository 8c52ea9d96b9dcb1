//! Creating, reading and deleting records.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tracing::instrument::Instrumented;

use super::filter::Filter;
use super::query::Query;
use super::record::Record;
use crate::base::sealed::Seal;
use crate::model::schema::column::Column;
use crate::model::schema::encoded::Encoded;
use crate::model::schema::kind::{Comparable, Identifying};
use crate::model::schema::limits;
use crate::model::schema::model::{
    Model, OwnId, Replaceable, copy_of, encode_valid, parse_id, prepare_new, restore_stamps,
};
use crate::model::store::engine::Engine;
use crate::model::write::bulk::apply_each;
use crate::model::write::deadline::lifetime_millis;
use crate::model::write::op::{Kind, Op, Ttl};
use crate::model::write::send::found;
use crate::model::write::shared::Shared;
use crate::model::write::upsert::Upsert;
use crate::value::{Arg, IdArg, to_key};
use crate::{Db, Error, Result};

/// The records of one model, in one scope. Making or cloning a handle is cheap, and all the
/// handles of one table in one `Db` share their work.
///
/// ```no_run
/// # use redis_orm::prelude::*;
/// #[model(unique = "email")]
/// struct User { id: u64, email: String, age: u32 }
///
/// # async fn run(db: Db) -> redis_orm::Result<()> {
/// let users = db.table::<User>();
/// let mut ann = users.create(User { id: 1, email: "ann@example.com".into(), age: 26 }).await?;
/// ann.age = 27;
/// ann.save().await?;
/// let adults = users.find(User::AGE.ge(18)).order_by(User::AGE.desc()).limit(20).list().await?;
/// # Ok(()) }
/// ```
pub struct Table<M> {
    pub(super) shared: Arc<Shared>,
    /// From `with_ttl`.
    pub(super) ttl: Option<Duration>,
    model: PhantomData<fn() -> M>,
}

/// What [`Table::replace`] did.
pub struct Replaced<M: Model> {
    /// The new record.
    pub record: Record<M>,
    /// The ids of the records that held its id or its unique values, and are gone.
    pub removed: Vec<M::Id>,
}

/// What [`Table::validate`] takes: a plain `M`, or a [`Record<M>`], which does not collide with itself.
#[diagnostic::on_unimplemented(message = "expected a `{M}` or a `Record<{M}>`, found `{Self}`")]
pub trait ValueOrRecord<M: Model>: Sync {
    #[doc(hidden)]
    const SEAL: Seal;

    #[doc(hidden)]
    fn id_and_value(&self) -> (M::Id, &M);
}

impl<M: Model> ValueOrRecord<M> for M {
    const SEAL: Seal = Seal;

    fn id_and_value(&self) -> (M::Id, &M) {
        (self.__id(), self)
    }
}

impl<M: Model> ValueOrRecord<M> for Record<M> {
    const SEAL: Seal = Seal;

    fn id_and_value(&self) -> (M::Id, &M) {
        let is_generated = M::__schema().generates_ids();
        (
            if is_generated {
                self.id().clone()
            } else {
                self.__id()
            },
            self,
        )
    }
}

impl Db {
    /// The table of `M` in this scope. It needs no setting up, and this call sends nothing.
    pub fn table<M: Model>(&self) -> Table<M> {
        Table {
            shared: Shared::of::<M>(self),
            ttl: None,
            model: PhantomData,
        }
    }
}

// A call that takes an id returns a named future: with an opaque one, rustc reports a wrong id three times.
impl<M: Model> Table<M> {
    pub(super) fn engine(&self) -> &Engine {
        &self.shared.engine
    }

    pub(super) fn traced<F: Future>(&self, call: &'static str, future: F) -> Instrumented<F> {
        self.shared.traced(call, future)
    }

    /// Validates and encodes a value, and gives the lifetime that this handle writes it with.
    pub(super) fn encode(&self, value: &M, id: &M::Id) -> Result<(Encoded, Ttl)> {
        let (schema, record) = (M::__schema(), encode_valid(value, id)?);
        let millis = match self.ttl {
            None => schema.options.ttl,
            Some(Duration::ZERO) => {
                let (name, id) = (schema.name(), record.id);
                return Err(Error::Refused {
                    reason: format!(
                        "{name} {id:?} was not written, since a lifetime of zero keeps nothing; give `with_ttl` a longer one"
                    ),
                });
            }
            Some(ttl) => lifetime_millis(ttl)?,
        };
        Ok((
            record,
            Ttl {
                millis,
                renews: self.ttl.is_some(),
                is_deadline: false,
            },
        ))
    }

    /// The op that creates or replaces a record, and the record as it will be once that is applied.
    fn prepare(&self, kind: Kind, mut value: M) -> Result<(Record<M>, Op)> {
        let id = prepare_new(&mut value);
        let (encoded, ttl) = self.encode(&value, &id)?;
        let op = Op::put(M::__schema(), kind, &encoded, ttl);
        Ok((Record::new(&self.shared, id, value, encoded.row), op))
    }

    /// The key of the hash that holds a record.
    pub fn key(&self, id: impl IdArg<M::Id>) -> String {
        self.engine().shards.keys.record(&to_key(&id.into_id()))
    }

    /// Stores a new record. A taken id gives [`Error::Exists`], and a taken unique value [`Error::Unique`].
    pub async fn create(&self, value: M) -> Result<Record<M>> {
        let (record, op) = self.prepare(Kind::Create, value)?;
        self.traced("create", self.shared.submit(op)).await?;
        Ok(record)
    }

    /// Stores a record, over the one with its id if there is one. Another record's unique value is still refused.
    ///
    /// An overwritten record keeps its deadline, unless this table came from [`with_ttl`](Self::with_ttl).
    /// It also keeps the fields, and the members of JSON fields, that this program does not know.
    pub fn upsert(&self, mut value: M) -> BoxFuture<'_, Result<Record<M>>>
    where
        M: OwnId,
    {
        Box::pin(self.traced("upsert", async move {
            let id = prepare_new(&mut value);
            let (record, ttl) = self.encode(&value, &id)?;
            let mut upsert = Upsert::new(record, ttl);
            upsert.apply(&self.shared).await?;
            restore_stamps(&mut value, &id, &upsert.record.row)?;
            Ok(Record::new(&self.shared, id, value, upsert.record.row))
        }))
    }

    /// Removes whichever records hold the value's id or unique values, and stores it, in one step.
    /// If ids are generated, the new record gets a new one.
    pub fn replace(&self, value: M) -> BoxFuture<'_, Result<Replaced<M>>>
    where
        M: Replaceable,
    {
        Box::pin(self.traced("replace", async move {
            let (record, op) = self.prepare(Kind::Replace, value)?;
            let mut removed = self.shared.submit(op).await?;
            removed.sort();
            let removed = removed
                .iter()
                .filter_map(|id| parse_id::<M>(id).ok())
                .collect();
            Ok(Replaced { record, removed })
        }))
    }

    /// Creates each record by itself, and gives one result for each, in order. The outer error is a batch that is too large.
    pub fn create_many<I: IntoIterator<Item = M>>(
        &self,
        values: I,
    ) -> impl Future<Output = Result<Vec<Result<Record<M>>>>> + Send + use<'_, M, I> {
        let values = batch(values.into_iter());
        self.traced("create_many", async move {
            let values = values?;
            let mut results = Vec::with_capacity(values.len());
            let ops = values.into_iter().filter_map(|value| {
                let mut op = None;
                results.push(self.prepare(Kind::Create, value).map(|prepared| {
                    op = Some(prepared.1);
                    prepared.0
                }));
                op
            });
            let outcomes = apply_each(self.engine(), ops).await;
            let sent = results.iter_mut().filter(|result| result.is_ok());
            for (result, outcome) in sent.zip(outcomes) {
                if let Err(error) = outcome {
                    *result = Err(error);
                }
            }
            Ok(results)
        })
    }

    /// Gives the error that storing the value would, from the model's validation, a limit or a unique
    /// value of another record, and writes nothing. A plain value with a generated id counts as a new record.
    pub async fn validate(&self, value: &impl ValueOrRecord<M>) -> Result<()> {
        let (id, value) = value.id_and_value();
        let mut value = copy_of(value, &id)?;
        let own_id = prepare_new(&mut value);
        let (record, ttl) = self.encode(
            &value,
            if M::__schema().generates_ids() {
                &id
            } else {
                &own_id
            },
        )?;
        self.traced("validate", Upsert::new(record, ttl).check(self.engine()))
            .await
    }

    /// The record with this id.
    pub fn get(&self, id: impl IdArg<M::Id>) -> BoxFuture<'_, Result<Option<Record<M>>>> {
        Box::pin(self.traced("get", Record::get_near(&self.shared, id.into_id())))
    }

    /// The records with these ids, in the same order, with `None` for each that is missing.
    pub fn get_many(
        &self,
        ids: impl IntoIterator<Item: IdArg<M::Id>>,
    ) -> BoxFuture<'_, Result<Vec<Option<Record<M>>>>> {
        Box::pin(self.load_many(batch(ids.into_iter().map(IdArg::into_id))))
    }

    pub(super) fn load_many(
        &self,
        ids: Result<Vec<M::Id>>,
    ) -> impl Future<Output = Result<Vec<Option<Record<M>>>>> + Send {
        self.traced("get_many", async move {
            Record::get_many(&self.shared, ids?, true).await
        })
    }

    /// The record that has this value in a unique field.
    pub fn get_by<T, K: Identifying + Comparable<T>>(
        &self,
        field: Column<M, T, K>,
        value: impl Arg<T>,
    ) -> BoxFuture<'_, Result<Option<Record<M>>>> {
        Box::pin(self.find(field.eq(value)).first())
    }

    /// Whether a record has this id.
    pub fn exists(&self, id: impl IdArg<M::Id>) -> BoxFuture<'_, Result<bool>> {
        let key = to_key(&id.into_id());
        Box::pin(self.traced("exists", async move {
            Ok(self.engine().lifetime(&key).await?.is_some())
        }))
    }

    /// The number of records.
    pub async fn count(&self) -> Result<usize> {
        self.all().count().await
    }

    /// Deletes a record, and says whether it was there.
    pub fn delete(&self, id: impl IdArg<M::Id>) -> BoxFuture<'_, Result<bool>> {
        let op = Op::delete(self.engine().schema, &to_key(&id.into_id()), None);
        Box::pin(self.traced("delete", async move { found(self.shared.submit(op).await) }))
    }

    /// Deletes every record, a batch at a time, and gives their number.
    pub async fn delete_all(&self) -> Result<usize> {
        self.all().delete().await
    }

    /// Starts a query for the records that match `filter`.
    pub fn find(&self, filter: Filter<M>) -> Query<M> {
        Query::new(self.shared.clone(), filter)
    }

    /// Starts a query for every record.
    pub fn all(&self) -> Query<M> {
        self.find(Filter::all())
    }
}

/// Collects the items of a batch, unless there are too many.
pub(super) fn batch<T>(items: impl Iterator<Item = T>) -> Result<Vec<T>> {
    let check = |size| Error::check_size(size, limits::BATCH, || "a batch, in records,".to_owned());
    check(items.size_hint().0)?;
    let items: Vec<T> = items.take(limits::BATCH + 1).collect();
    check(items.len()).map(|()| items)
}

impl<M> Clone for Table<M> {
    fn clone(&self) -> Self {
        Self {
            shared: self.shared.clone(),
            ttl: self.ttl,
            model: PhantomData,
        }
    }
}

impl<M> fmt::Debug for Table<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Table")
            .field(&self.shared.engine.shards.keys.key(0, "…"))
            .finish()
    }
}

impl<M: Model + fmt::Debug> fmt::Debug for Replaced<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let removed: Vec<String> = self.removed.iter().map(to_key).collect();
        f.debug_struct("Replaced")
            .field("record", &self.record)
            .field("removed", &removed)
            .finish()
    }
}
