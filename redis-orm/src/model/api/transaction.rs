//! Several writes that happen together or not at all.

use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use tracing::Instrument;

use super::record::Record;
use super::table::Table;
use crate::common::outbox::{Deliver, Letter};
use crate::model::schema::model::{Model, OwnId, prepare_new};
use crate::model::write::op::{Kind, Op};
use crate::model::write::shared::Shared;
use crate::model::write::transaction::{Write, commit};
use crate::model::write::upsert::Upsert;
use crate::{Db, Result};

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
    /// The writes, or the error of the first that could not be encoded.
    writes: Result<Vec<Write>>,
    /// What other parts of the library store with the writes, and what delivers that.
    letters: (Vec<Letter>, Option<Deliver>),
    /// What tells each saved record of its new version.
    afterwards: Vec<Box<dyn FnOnce() + Send + 'a>>,
}

impl Db {
    /// Starts a transaction. Nothing is sent until it is committed.
    pub fn transaction<'a>(&self) -> Transaction<'a> {
        Transaction {
            db: self.clone(),
            writes: Ok(Vec::new()),
            letters: (Vec::new(), None),
            afterwards: Vec::new(),
        }
    }
}

impl<'a> Transaction<'a> {
    /// Creates a record, as [`Table::create`] does, and gives the id that it will have.
    pub fn create<M: Model>(&mut self, table: &Table<M>, mut value: M) -> M::Id {
        let id = prepare_new(&mut value);
        let encoded = table.encode(&value, &id);
        let op = encoded.map(|(record, ttl)| Op::put(M::__schema(), Kind::Create, &record, ttl));
        self.push(&table.shared, op.map(|op| (op, None)));
        id
    }

    /// Stores a record, as [`Table::upsert`] does, and gives its id.
    pub fn upsert<M: OwnId>(&mut self, table: &Table<M>, mut value: M) -> M::Id {
        let id = prepare_new(&mut value);
        let upsert = table
            .encode(&value, &id)
            .map(|(record, ttl)| Upsert::new(record, ttl));
        self.push(
            &table.shared,
            upsert.map(|upsert| (upsert.op(table.engine()), Some(upsert))),
        );
        id
    }

    /// Saves a record, as [`Record::save`] does. One with no changes still makes the commit fail if
    /// someone else has changed it.
    pub fn save<M: Model>(&mut self, record: &'a mut Record<M>) {
        let table = record.table().clone();
        let write = record.changes().map(|(op, row)| {
            self.afterwards.push(Box::new(move || record.saved(row)));
            (op, None)
        });
        self.push(&table, write);
    }

    /// Deletes a record. The commit fails if it has changed or is gone.
    pub fn delete<M: Model>(&mut self, record: Record<M>) {
        self.push(record.table(), Ok((record.deletion(), None)));
    }

    pub(crate) fn db(&self) -> &Db {
        &self.db
    }

    /// Adds the letter that `write` makes, given those so far.
    pub(crate) fn post(
        &mut self,
        write: impl FnOnce(&Db, &[Letter]) -> Result<Letter>,
        deliver: Deliver,
    ) {
        match write(&self.db, &self.letters.0) {
            Ok(letter) => self.letters.0.push(letter),
            Err(error) if self.writes.is_ok() => self.writes = Err(error),
            Err(_) => {}
        }
        self.letters.1 = Some(deliver);
    }

    fn push(&mut self, table: &Arc<Shared>, write: Result<(Op, Option<Upsert>)>) {
        match (&mut self.writes, write) {
            (Ok(writes), Ok((op, upsert))) => writes.push(Write {
                table: table.clone(),
                op,
                upsert,
            }),
            (Ok(_), Err(error)) => self.writes = Err(error),
            (Err(_), _) => {}
        }
    }

    /// Applies every write, or gives the error of the first that cannot be applied and changes nothing.
    pub async fn commit(self) -> Result<()> {
        let writes = self.writes?;
        let span = tracing::debug_span!("transaction", writes = writes.len());
        let (began, (letters, deliver)) = (Instant::now(), self.letters);
        let outbox = commit(&self.db, writes, &letters).instrument(span).await?;
        self.afterwards.into_iter().for_each(|tell| tell());
        if let Some((outbox, deliver)) = outbox.zip(deliver)
            && let Err(error) = deliver(&self.db, &outbox, &letters, began).await
        {
            tracing::warn!(%error, "a committed transaction's runs are left for a worker to start");
        }
        Ok(())
    }
}

impl fmt::Debug for Transaction<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transaction")
            .field("writes", &self.writes.as_ref().map(Vec::len))
            .finish_non_exhaustive()
    }
}
