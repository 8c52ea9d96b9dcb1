//! A start that a transaction stores in its outbox.

use std::time::SystemTime;

use super::create::next_partition;
use crate::common::outbox::Letter;
use crate::workflow::define::{Declaration, NewRun, Trace, Workflow};
use crate::workflow::store::{Begin, StartOptions, write_letter};
use crate::workflow::types::{RunId, limits};
use crate::{Db, Error, Result};

#[derive(Clone, Copy)]
pub(crate) struct Posting {
    pub(crate) id: RunId,
    begin: Begin,
}

impl Posting {
    pub(crate) fn new(at: Option<SystemTime>) -> Self {
        Self {
            id: RunId::generate(next_partition() as u8).with_notes(Trace::current().is_some()),
            begin: at.map_or(Begin::Now, Begin::At),
        }
    }

    /// The letter for a run with these inputs, unless it and the transaction's `earlier` ones are too large.
    pub(crate) fn letter<W: Workflow>(
        self,
        db: &Db,
        inputs: &W,
        earlier: &[Letter],
    ) -> Result<Letter> {
        let options = StartOptions {
            begin: self.begin,
            has_receipt: true,
            ..StartOptions::default()
        };
        let definition = &Declaration::of::<W>(db)?.definition;
        let letter = write_letter(db, self.id, definition, NewRun::of(inputs)?, &options)?;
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
