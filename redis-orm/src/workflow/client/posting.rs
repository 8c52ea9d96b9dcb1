//! A start that a transaction stores in its outbox.

use super::create::next_partition;
use super::starting::{Settled, Start};
use crate::common::outbox::Letter;
use crate::workflow::define::Trace;
use crate::workflow::store::write_letter;
use crate::workflow::types::{RunId, limits};
use crate::{Db, Error, Result};

#[derive(Clone, Copy)]
pub(crate) struct Posting {
    pub(crate) id: RunId,
}

impl Posting {
    pub(crate) fn new() -> Self {
        Self {
            id: RunId::generate(next_partition() as u8).with_notes(Trace::current().is_some()),
        }
    }

    /// The letter for a start in a transaction on `through`, unless it and the transaction's `earlier` ones are too large.
    pub(crate) fn letter<W>(
        self,
        through: &Db,
        mut start: Start<W>,
        earlier: &[Letter],
    ) -> Result<Letter> {
        let Settled {
            db,
            definition,
            run,
            mut options,
        } = start.settle()?;
        if !db.redis().is_same(through.redis()) {
            return Err(Error::Refused {
                reason: "the start is of another connection than the transaction; make it from the same `Db`".to_owned(),
            });
        }
        options.has_receipt = true;
        let letter = write_letter(&db, self.id, definition, run, &options)?;
        let bytes = earlier
            .iter()
            .chain([&letter])
            .map(|letter| letter.bytes.len())
            .sum();
        let what =
            |unit: &'static str| move || format!("the list of a transaction's starts, in {unit},");
        Error::check_size(earlier.len() + 1, limits::TRANSACTION_STARTS, what("runs"))?;
        Error::check_size(bytes, limits::TRANSACTION_BYTES, what("bytes"))?;
        Ok(letter)
    }
}
