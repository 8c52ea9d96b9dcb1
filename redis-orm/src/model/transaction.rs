//! Several writes that happen together or not at all.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use tracing::Instrument;

use super::encode::Draft;
use super::engine::Engine;
use super::op::{Kind, Op};
use super::update::Turns;
use super::write::{Mode, Section, run};
use super::{Model, Record, Table, limits};
use crate::{Db, Error, Result};

/// Writes to several records, of any models, that [`commit`](Self::commit) applies all at once or not at all.
///
/// Each record takes part once. On a cluster all must be in one unsharded table, or in unsharded
/// tables of one scope.
///
/// ```no_run
/// # use redis_orm::prelude::*;
/// # #[model] struct Account { id: u64, balance: u64 }
/// # async fn run(bank: Db, mut from: Record<Account>, mut to: Record<Account>) -> redis_orm::Result<()> {
/// from.balance -= 10;
/// to.balance += 10;
/// let mut tx = bank.transaction();
/// tx.save(&mut from);
/// tx.save(&mut to);
/// tx.commit().await?;
/// # Ok(()) }
/// ```
#[must_use = "a transaction does nothing until it is committed"]
pub struct Transaction<'a> {
    db: Db,
    writes: Result<Vec<(Arc<Engine>, Op)>>,
    /// What tells each saved record of its new version.
    afterwards: Vec<Box<dyn FnOnce() + Send + 'a>>,
}

impl Db {
    /// Starts a transaction. Nothing is sent until it is committed.
    pub fn transaction<'a>(&self) -> Transaction<'a> {
        Transaction {
            db: self.clone(),
            writes: Ok(Vec::new()),
            afterwards: Vec::new(),
        }
    }
}

impl<'a> Transaction<'a> {
    /// Creates a record, as [`Table::create`] does, and gives the id that it will have.
    pub fn create<M: Model>(&mut self, table: &Table<M>, value: M) -> M::Id {
        self.put(table, Kind::Create, &value)
    }

    /// Stores a record, as [`Table::upsert`] does, and gives its id.
    pub fn upsert<M: Model>(&mut self, table: &Table<M>, value: M) -> M::Id {
        self.put(table, Kind::Upsert, &value)
    }

    /// Saves a record, as [`Record::save`] does. One with no changes still makes the commit fail if
    /// someone else has changed it.
    pub fn save<M: Model>(&mut self, record: &'a mut Record<M>) {
        let engine = record.table().engine.clone();
        let op = record.changes().map(|(op, row)| {
            self.afterwards.push(Box::new(move || record.saved(row)));
            op
        });
        self.push(engine, op);
    }

    /// Deletes a record. The commit fails if it has changed or is gone.
    pub fn delete<M: Model>(&mut self, record: Record<M>) {
        self.push(record.table().engine.clone(), Ok(record.deletion()));
    }

    fn put<M: Model>(&mut self, table: &Table<M>, kind: Kind, value: &M) -> M::Id {
        let id = value.__id();
        let op = Draft::valid(value, &id).and_then(|draft| Op::put(&table.engine, kind, &draft));
        self.push(table.engine.clone(), op);
        id
    }

    fn push(&mut self, engine: Arc<Engine>, op: Result<Op>) {
        match (&mut self.writes, op) {
            (Ok(writes), Ok(op)) => writes.push((engine, op)),
            (Ok(_), Err(error)) => self.writes = Err(error),
            (Err(_), _) => {}
        }
    }

    /// Applies every write, or gives the error of the first that cannot be applied and changes nothing.
    pub async fn commit(self) -> Result<()> {
        let writes = self.writes?;
        let sections = sections(&self.db, &writes)?;
        if !sections.is_empty() {
            let span = tracing::debug_span!("transaction", writes = writes.len());
            run(Mode::All, &sections)
                .instrument(span)
                .await?
                .into_iter()
                .try_for_each(|outcome| outcome.map(drop))?;
        }
        self.afterwards.into_iter().for_each(|tell| tell());
        Ok(())
    }
}

fn sections<'a>(db: &Db, writes: &'a [(Arc<Engine>, Op)]) -> Result<Vec<Section<'a>>> {
    let what = |unit: &'static str| move || format!("a transaction, in {unit},");
    let ops = || writes.iter().map(|(_, op)| op);
    Error::check_size(writes.len(), limits::TRANSACTION, what("records"))?;
    Error::check_size(ops().map(Op::bytes).sum(), limits::RECORD, what("bytes"))?;
    Error::check_size(
        ops().map(|op| op.work).sum(),
        limits::TRANSACTION_WORK,
        what("fields and index entries"),
    )?;

    let refuse = |reason: String| Err(Error::Refused { reason });
    let (mut sections, mut records) = (Vec::<Section<'_>>::new(), HashSet::new());
    for (engine, op) in writes {
        let (keys, name) = (&engine.keys, &engine.keys.name);
        let shard = keys.shard_of(&op.id);
        if !Arc::ptr_eq(&keys.db.state::<Turns>(), &db.state()) {
            return refuse(format!(
                "the table {name} is of another connection than the transaction; open it from the same `Db`"
            ));
        }
        if !records.insert(keys.record(&op.id)) {
            return refuse(format!(
                "{name} {:?} is in the transaction twice; write each record once",
                op.id
            ));
        }
        if let Some(first) = sections.first().filter(|_| db.redis().is_cluster())
            && first.engine.keys.tag(first.shard) != keys.tag(shard)
        {
            return refuse(format!(
                "{} and {name} {:?} are in different cluster slots; keep a transaction to one table or one scope, with no shards",
                first.engine.keys.name, op.id
            ));
        }
        let same = |section: &&mut Section<'_>| {
            section.engine.keys.key(section.shard, "") == keys.key(shard, "")
        };
        match sections.iter_mut().find(same) {
            Some(section) if std::ptr::eq(section.engine.schema, engine.schema) => {
                section.ops.push(op)
            }
            Some(_) => {
                return refuse(format!(
                    "two models in the transaction share the table {name}; use one"
                ));
            }
            None => sections.push(Section {
                engine,
                shard,
                ops: vec![op],
            }),
        }
    }
    Ok(sections)
}

impl fmt::Debug for Transaction<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transaction")
            .field("writes", &self.writes.as_ref().map(Vec::len))
            .finish_non_exhaustive()
    }
}
