//! Creating, reading and deleting records.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::encode::Draft;
use super::engine::Engine;
use super::kind::{Comparable, Identifying};
use super::op::{Kind, Op};
use super::row::Row;
use super::schema::parse_id;
use super::write::{Mode, found};
use super::{Column, Filter, Model, Query, Record, limits};
use crate::value::{Arg, IdArg, to_key};
use crate::{Db, Error, Result};

/// The records of one model, in one scope. Clones are cheap.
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
    pub(super) engine: Arc<Engine>,
    model: PhantomData<fn() -> M>,
}

/// What [`Table::replace`] did.
pub struct Replaced<M: Model> {
    /// The new record.
    pub record: Record<M>,
    /// The ids of the records that held its id or its unique values, and are gone.
    pub removed: Vec<M::Id>,
}

impl Db {
    /// The table of `M` in this scope. It needs no setting up, and this call sends nothing.
    pub fn table<M: Model>(&self) -> Table<M> {
        Table::over(Engine::new(self, M::__schema()))
    }
}

// A call that takes an id returns a named future: with an opaque one, rustc reports a wrong id three times.
impl<M: Model> Table<M> {
    pub(super) fn over(engine: Engine) -> Self {
        Self {
            engine: Arc::new(engine),
            model: PhantomData,
        }
    }

    /// The key of the hash that holds a record.
    pub fn key(&self, id: impl IdArg<M::Id>) -> String {
        self.engine.keys.record(&to_key(&id.into_id()))
    }

    /// Stores a new record. A taken id gives [`Error::Exists`], and a taken unique value [`Error::Unique`].
    pub async fn create(&self, value: M) -> Result<Record<M>> {
        Ok(self
            .engine
            .traced("create", self.put(Kind::Create, value))
            .await?
            .0)
    }

    /// Stores a record, over the one with its id if there is one. Another record's unique value is still refused.
    ///
    /// An overwritten record keeps its deadline, unless this table came from [`with_ttl`](Self::with_ttl).
    pub async fn upsert(&self, value: M) -> Result<Record<M>> {
        Ok(self
            .engine
            .traced("upsert", self.put(Kind::Upsert, value))
            .await?
            .0)
    }

    /// Removes whichever records hold the value's id or unique values, and stores it, in one step.
    pub async fn replace(&self, value: M) -> Result<Replaced<M>> {
        let (record, mut removed) = self
            .engine
            .traced("replace", self.put(Kind::Replace, value))
            .await?;
        removed.sort();
        Ok(Replaced {
            record,
            removed: removed
                .iter()
                .filter_map(|id| parse_id::<M>(id).ok())
                .collect(),
        })
    }

    async fn put(&self, kind: Kind, value: M) -> Result<(Record<M>, Vec<String>)> {
        let (record, op) = self.prepare(kind, value)?;
        Ok((record, self.engine.submit(op).await?))
    }

    /// The record as it will be once the op is applied.
    pub(super) fn prepare(&self, kind: Kind, value: M) -> Result<(Record<M>, Op)> {
        let id = value.__id();
        let draft = Draft::valid(&value, &id)?;
        let op = Op::put(&self.engine, kind, &draft)?;
        Ok((Record::new(self.clone(), id, value, draft.row), op))
    }

    /// Creates each record by itself, and gives one result for each, in order. The outer error is a batch that is too large.
    pub fn create_many<I: IntoIterator<Item = M>>(
        &self,
        values: I,
    ) -> impl Future<Output = Result<Vec<Result<Record<M>>>>> + Send + use<'_, M, I> {
        let values = batch(values.into_iter());
        self.engine.traced("create_many", async move {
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
            let outcomes = self.engine.write_each(ops).await;
            let sent = results.iter_mut().filter(|result| result.is_ok());
            for (result, outcome) in sent.zip(outcomes) {
                if let Err(error) = outcome {
                    *result = Err(error);
                }
            }
            Ok(results)
        })
    }

    /// Gives the error that [`upsert`](Self::upsert) would, from the model's validation, a limit or a
    /// unique value of another record, and writes nothing.
    pub async fn validate(&self, value: &M) -> Result<()> {
        let op = Op::put(
            &self.engine,
            Kind::Upsert,
            &Draft::valid(value, &value.__id())?,
        )?;
        self.engine
            .traced("validate", self.engine.write(Mode::None, &op))
            .await
            .map(drop)
    }

    /// The record with this id.
    pub fn get(&self, id: impl IdArg<M::Id>) -> BoxFuture<'_, Result<Option<Record<M>>>> {
        let id = id.into_id();
        Box::pin(self.engine.traced("get", async move {
            let key = to_key(&id);
            self.engine
                .get(&key)
                .await?
                .map(|row| self.record(id, &key, row))
                .transpose()
        }))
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
        self.engine.traced("get_many", async move {
            let ids = ids?;
            let keys: Vec<String> = ids.iter().map(to_key).collect();
            let rows = self.engine.get_many(&keys).await?;
            let found = ids.into_iter().zip(&keys).zip(rows);
            found
                .map(|((id, key), row)| row.map(|row| self.record(id, key, row)).transpose())
                .collect()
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

    /// The record with this id, which must exist.
    pub(super) async fn load(&self, id: &M::Id) -> Result<Record<M>> {
        let key = to_key(id);
        let row = self
            .engine
            .get(&key)
            .await?
            .ok_or_else(|| self.engine.schema.not_found(&key))?;
        self.record(id.clone(), &key, row)
    }

    pub(super) fn record(&self, id: M::Id, key: &str, mut row: Row) -> Result<Record<M>> {
        Ok(Record::new(self.clone(), id, row.load(key)?, row))
    }

    /// Whether a record has this id.
    pub fn exists(&self, id: impl IdArg<M::Id>) -> BoxFuture<'_, Result<bool>> {
        let key = to_key(&id.into_id());
        Box::pin(self.engine.traced("exists", async move {
            Ok(self.engine.lifetime(&key).await?.is_some())
        }))
    }

    /// The number of records.
    pub async fn count(&self) -> Result<usize> {
        self.all().count().await
    }

    /// Deletes a record, and says whether it was there.
    pub fn delete(&self, id: impl IdArg<M::Id>) -> BoxFuture<'_, Result<bool>> {
        let op = Op::delete(self.engine.schema, &to_key(&id.into_id()), None);
        Box::pin(
            self.engine
                .traced("delete", async move { found(self.engine.submit(op).await) }),
        )
    }

    /// Deletes every record, a batch at a time, and gives their number.
    pub async fn delete_all(&self) -> Result<usize> {
        self.all().delete().await
    }

    /// Starts a query for the records that match `filter`.
    pub fn find(&self, filter: Filter<M>) -> Query<M> {
        Query::new(self.clone(), filter)
    }

    /// Starts a query for every record.
    pub fn all(&self) -> Query<M> {
        self.find(Filter::all())
    }
}

pub(super) fn batch<T>(items: impl Iterator<Item = T>) -> Result<Vec<T>> {
    let check = |size| Error::check_size(size, limits::BATCH, || "a batch, in records,".to_owned());
    check(items.size_hint().0)?;
    let items: Vec<T> = items.take(limits::BATCH + 1).collect();
    check(items.len()).map(|()| items)
}

impl<M> Clone for Table<M> {
    fn clone(&self) -> Self {
        Self {
            engine: self.engine.clone(),
            model: PhantomData,
        }
    }
}

impl<M> fmt::Debug for Table<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Table")
            .field(&self.engine.keys.key(0, "…"))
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
