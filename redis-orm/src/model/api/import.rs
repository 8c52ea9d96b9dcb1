//! Copying exported records into a table.

use std::collections::BTreeMap;
use std::pin::pin;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use futures_util::stream::{Stream, StreamExt};

use super::export::Exported;
use super::table::Table;
use crate::base::error::BoxError;
use crate::base::pack::Pack;
use crate::model::schema::limits;
use crate::model::schema::model::{Model, decode, encode_valid, parse_id};
use crate::model::schema::row::Row;
use crate::model::store::engine::Engine;
use crate::model::store::show::bytes_of;
use crate::model::write::bulk::apply_each;
use crate::model::write::deadline::lifetime_millis;
use crate::model::write::linked::create_linked;
use crate::model::write::op::{Op, Ttl};
use crate::model::write::send::Outcome;
use crate::value::{BadValue, to_key};
use crate::{Error, Result};

/// The bytes of records that an import holds before it sends them.
const IMPORT_BYTES: usize = 2 << 20;
/// The bytes of records that an import holds back because they refer to a later one.
const WAITING_BYTES: usize = 8 << 20;
/// The failures that an import lists, and the fields that it takes of one record.
const MOST_LISTED: usize = 1000;

/// What [`Table::import`] did.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
#[must_use = "it says which records were not imported"]
pub struct Imported {
    /// The records that it stored.
    pub created: usize,
    /// The records that it left out because their deadlines had passed.
    pub expired: usize,
    /// The records that it could not store.
    pub failed: usize,
    /// The first thousand of those: each one's position in the stream, from 0, and the reason.
    pub failures: Vec<(usize, Error)>,
}

impl Imported {
    fn fail(&mut self, position: usize, error: Error) {
        self.failed += 1;
        let place = self
            .failures
            .partition_point(|(earlier, _)| *earlier < position);
        self.failures.insert(place, (position, error));
        self.failures.truncate(MOST_LISTED);
    }

    /// Counts a record that was sent. It gives the error that ends the import, if Redis has failed.
    fn count(&mut self, position: usize, outcome: Outcome) -> Result<()> {
        match outcome {
            Ok(_) => self.created += 1,
            Err(error) if error.is_outage() || matches!(error, Error::Full { .. }) => {
                return Err(error);
            }
            Err(error) => self.fail(position, error),
        }
        Ok(())
    }
}

/// The records that refer to one of their own table which is not there yet.
#[derive(Default)]
struct Waiting {
    positions: Vec<usize>,
    ops: Vec<Op>,
}

impl Waiting {
    fn bytes(&self) -> usize {
        self.ops.iter().map(Op::bytes).sum()
    }

    /// Counts these outcomes. The first records that lack a target stay, as far as they fit in `room` bytes.
    fn keep_dangling(
        &mut self,
        sent: Self,
        outcomes: Vec<Outcome>,
        mut room: usize,
        report: &mut Imported,
    ) -> Result<()> {
        for ((position, op), outcome) in sent.positions.into_iter().zip(sent.ops).zip(outcomes) {
            if matches!(outcome, Err(Error::Dangling { .. })) && op.bytes() <= room {
                room -= op.bytes();
                self.positions.push(position);
                self.ops.push(op);
            } else {
                report.count(position, outcome)?;
            }
        }
        Ok(())
    }

    /// Creates those whose targets have come or are among them, and keeps up to `room` bytes of the others.
    async fn retry(&mut self, engine: &Engine, room: usize, report: &mut Imported) -> Result<()> {
        let sent = std::mem::take(self);
        let outcomes = create_linked(engine, &sent.ops).await?;
        self.keep_dangling(sent, outcomes, room, report)
    }
}

impl<M: Model> Table<M> {
    /// Creates each record of a stream with the id, the times and the deadline that it has, in constant memory.
    ///
    /// An item that is an `Err`, such as a line that did not parse, or whose record is refused, is reported and
    /// the rest go on. The call itself fails only if Redis does. If it is then repeated, the records that were
    /// stored are reported as [`Error::Exists`].
    pub async fn import<E: Into<BoxError>>(
        &self,
        records: impl Stream<Item = Result<Exported, E>>,
    ) -> Result<Imported> {
        let (mut records, mut report) = (pin!(records.fuse().enumerate()), Imported::default());
        let (engine, mut waiting) = (self.engine(), Waiting::default());
        let unreadable = |error: E| {
            engine
                .schema
                .unreadable("", None, BadValue::new(error.into()))
        };
        let import = async {
            loop {
                let (mut batch, mut bytes) = (Waiting::default(), 0);
                while bytes < IMPORT_BYTES
                    && let Some((position, item)) = records.next().await
                {
                    bytes += 512;
                    match item
                        .map_err(unreadable)
                        .and_then(|record| creation::<M>(&record))
                    {
                        Ok(Some(op)) => {
                            bytes += op.bytes();
                            batch.positions.push(position);
                            batch.ops.push(op);
                        }
                        Ok(None) => report.expired += 1,
                        Err(error) => report.fail(position, error),
                    }
                }
                if bytes == 0 {
                    return waiting.retry(engine, 0, &mut report).await;
                }
                let outcomes = apply_each(engine, batch.ops.iter().cloned()).await;
                let room = engine
                    .schema
                    .own_relations()
                    .next()
                    .map_or(0, |_| usize::MAX);
                waiting.keep_dangling(batch, outcomes, room, &mut report)?;
                if waiting.bytes() > WAITING_BYTES {
                    waiting.retry(engine, WAITING_BYTES, &mut report).await?;
                }
            }
        };
        self.traced("import", import).await?;
        Ok(report)
    }
}

/// The op that creates a record, unless its deadline has passed.
fn creation<M: Model>(
    Exported {
        id: key,
        fields,
        deadline_ms,
    }: &Exported,
) -> Result<Option<Op>> {
    let schema = M::__schema();
    let now = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_millis() as u64;
    if let Some(deadline) = *deadline_ms {
        if deadline <= now {
            return Ok(None);
        }
        lifetime_millis(Duration::from_millis(deadline - now))?;
    }
    let what = |unit: &'static str| move || format!("{} {key:?}, in {unit},", schema.name());
    Error::check_size(fields.len(), MOST_LISTED, what("fields"))?;
    let mut texts = BTreeMap::new();
    for (name, text) in fields.iter().filter(|(name, _)| !name.starts_with('@')) {
        let reason = || {
            BadValue::new(
                r"a backslash must be followed by another, or by `x` and two hexadecimal digits",
            )
        };
        let (name, text) = bytes_of(name)
            .zip(bytes_of(text))
            .ok_or_else(|| schema.unreadable(key, Some(name), reason()))?;
        texts.insert(name, text);
    }
    Error::check_size(
        texts
            .iter()
            .map(|(name, text)| name.len() + text.len())
            .sum(),
        limits::RECORD,
        what("bytes"),
    )?;
    let own = Vec::from_iter(
        schema
            .names
            .iter()
            .map(|name| texts.remove(name.as_bytes())),
    );
    let mut row = Row::of(own.iter().map(Option::as_deref));

    let (id, mut value) = (parse_id::<M>(key)?, decode::<M>(key, &mut row)?);
    if !schema.generates_ids() && to_key(&value.__id()) != to_key(&id) {
        return Err(schema.unreadable(key, None, BadValue::new("its fields have another id")));
    }
    value.__before_save();
    let id = if schema.generates_ids() {
        id
    } else {
        value.__id()
    };
    let mut record = encode_valid(&value, &id)?;
    for (at, reread) in schema.json_fields() {
        let kept = record.keep_unknown_members(at, reread, &row);
        kept.map_err(|reason| schema.unstorable(key, schema.names[at], reason))?;
    }
    let mut others = Pack::default();
    texts
        .iter()
        .for_each(|(name, text)| _ = others.text(name).text(text));
    let ttl = Ttl {
        millis: deadline_ms.unwrap_or(0),
        renews: false,
        is_deadline: true,
    };
    Ok(Some(Op::create_with(schema, &record, ttl, &others)))
}
