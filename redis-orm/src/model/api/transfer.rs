//! Copying records out of a table and into one.

use std::collections::BTreeMap;
use std::pin::pin;
use std::time::{SystemTime, UNIX_EPOCH};

use futures_util::stream::{self, BoxStream, Stream, StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};
use tracing::Instrument;

use super::table::Table;
use crate::base::error::BoxError;
use crate::base::pack::Pack;
use crate::model::schema::limits;
use crate::model::schema::model::{Model, decode, encode_valid, parse_id};
use crate::model::schema::row::Row;
use crate::model::store::show::{bytes_of, show};
use crate::model::write::bulk::apply_each;
use crate::model::write::op::{Op, Ttl};
use crate::value::{BadValue, to_key};
use crate::{Error, Result};

/// The records that an export reads at once.
const READ_AHEAD: usize = 64;
/// The bytes of records that an import holds before it sends them.
const IMPORT_BYTES: usize = 2 << 20;
/// The bytes of records that an import holds back because they refer to a later one.
const WAITING_BYTES: usize = 8 << 20;
/// The failures that an import lists, and the fields that it takes of one record.
const MOST_LISTED: usize = 1000;

/// A record as [`Table::export`] gives it and [`Table::import`] takes it. Write it in any serde format.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Exported {
    /// Its id, as in [`RecordInfo::id`](crate::RecordInfo::id).
    pub id: String,
    /// The text of each stored field, as in [`RecordInfo::fields`](crate::RecordInfo::fields).
    pub fields: BTreeMap<String, String>,
    /// When it expires, in Unix milliseconds.
    pub deadline_ms: Option<u64>,
}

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

impl<M: Model> Table<M> {
    /// Every record with its id and its deadline, read a page at a time as the stream is polled. Like any
    /// query it is not a snapshot. Fields that the model does not have are included.
    pub fn export(&self) -> BoxStream<'static, Result<Exported>> {
        let pages = stream::try_unfold(self.all().start(true), |matches| async move {
            let mut matches = matches?;
            let span = matches.span("export");
            let ids = matches
                .search
                .ids(&matches.table.engine)
                .instrument(span)
                .await?;
            Ok::<_, Error>(ids.map(|ids| (stream::iter(ids).map(Ok), Ok(matches))))
        });
        let table = self.shared.clone();
        let read = move |id: String| {
            let table = table.clone();
            async move {
                let shown = show(&table.engine.shards, &id).await?;
                Ok(shown.map(|shown| Exported {
                    id,
                    fields: shown.texts(),
                    deadline_ms: shown.deadline_ms,
                }))
            }
        };
        let records = pages.try_flatten().map_ok(read).try_buffered(READ_AHEAD);
        records
            .filter_map(|record| std::future::ready(record.transpose()))
            .boxed()
    }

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
        let (mut waiting, mut waiting_bytes, mut is_stuck) = (Vec::<(usize, Op)>::new(), 0, false);
        let refers_to_itself = M::__schema()
            .relations()
            .any(|(_, relation)| relation.target == M::__schema().options.name);
        loop {
            let (mut ops, mut positions, mut failures, mut bytes) =
                (Vec::new(), Vec::new(), Vec::new(), 0);
            while bytes < IMPORT_BYTES
                && let Some((position, item)) = records.next().await
            {
                let unreadable =
                    |error: E| M::__schema().unreadable("", None, BadValue::new(error.into()));
                bytes += 512;
                match item
                    .map_err(unreadable)
                    .and_then(|record| creation::<M>(&record))
                {
                    Ok(Some(op)) => {
                        bytes += op.bytes();
                        ops.push(op);
                        positions.push(position);
                    }
                    Ok(None) => report.expired += 1,
                    Err(error) => failures.push((position, error)),
                }
            }
            let retried = if bytes == 0 { waiting.len() } else { 0 };
            if bytes == 0 && waiting.is_empty() {
                report.failures.sort_by_key(|(position, _)| *position);
                return Ok(report);
            } else if bytes == 0 {
                // They refer to later records, so the last are the likeliest to pass.
                (positions, ops) = waiting.drain(..).rev().unzip();
                waiting_bytes = 0;
            }
            let mut copies = Vec::from_iter(
                ops.iter()
                    .filter(|_| refers_to_itself && !is_stuck)
                    .cloned(),
            )
            .into_iter();
            let outcomes = self.traced("import", apply_each(self.engine(), ops)).await;
            for (position, outcome) in positions.into_iter().zip(outcomes) {
                let copy = copies.next().filter(|_| waiting_bytes < WAITING_BYTES);
                if let (Err(Error::Dangling { .. }), Some(op)) = (&outcome, copy) {
                    waiting_bytes += op.bytes();
                    waiting.push((position, op));
                    continue;
                }
                match outcome {
                    Ok(_) => report.created += 1,
                    Err(error) if error.is_outage() || matches!(error, Error::Full { .. }) => {
                        return Err(error);
                    }
                    Err(error) => failures.push((position, error)),
                }
            }
            is_stuck = retried > 0 && waiting.len() == retried;
            failures.sort_by_key(|(position, _)| *position);
            report.failed += failures.len();
            report.failures.extend(
                failures
                    .into_iter()
                    .take(MOST_LISTED - report.failures.len()),
            );
        }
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
        crate::model::write::deadline::lifetime_millis(std::time::Duration::from_millis(
            deadline - now,
        ))?;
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
