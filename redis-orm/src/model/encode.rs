//! Turning a value into the text of its fields and its index entries.

use std::ops::Range;

use super::row::{BadField, Row};
use super::schema::{Label, PRIMARY, Schema, VERSION};
use super::{Column, Model, limits};
use crate::base::error::Cause;
use crate::base::pack::Pack;
use crate::base::token;
use crate::value::{BadValue, END, Identifier, SEPARATOR, Values, to_key};
use crate::{Error, Result};

/// A record, ready to be written.
#[derive(Debug)]
pub(super) struct Draft {
    /// The id, as in its key.
    pub(super) id: String,
    /// Its bytes are the packed names and values of the fields that are not `None`, with a new version.
    pub(super) row: Row,
    pub(super) memo: Memo,
    /// The entries that no other record may have, each followed by a separator.
    pub(super) claims: Vec<u8>,
}

impl Draft {
    pub(super) fn of<M: Model>(value: &M, id: &M::Id) -> Result<Self> {
        Writer::over(value, id, true).finish(to_key(id))
    }

    /// The same, for a value that passes the model's validation.
    pub(super) fn valid<M: Model>(value: &M, id: &M::Id) -> Result<Self> {
        value.__validate().map_err(|source| Error::Invalid {
            model: M::__schema().name(),
            id: to_key(id),
            field: None,
            source: Cause::new(source),
        })?;
        Self::of(value, id)
    }
}

/// A record's index entries, each a label and a value, with a separator on either side of each.
/// The first is the primary index's, whose value is the id's ordered bytes.
#[derive(Debug, Clone, Default)]
pub(super) struct Memo(pub(super) Vec<u8>);

impl Memo {
    pub(super) fn of<M: Model>(value: &M, id: &M::Id) -> Self {
        Writer::over(value, id, false).memo
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = &[u8]> + Clone {
        self.0
            .split(|&byte| byte == SEPARATOR)
            .filter(|entry| !entry.is_empty())
    }

    /// The index members that it stands for, each in pieces.
    pub(super) fn members<'a>(&'a self, id: &'a [u8]) -> impl Iterator<Item = [&'a [u8]; 4]> {
        let mut entries = self.entries();
        let primary = entries
            .next()
            .and_then(|entry| entry.split_at_checked(PRIMARY.len()));
        let (label, rank) = primary.unzip();
        let entries = label.into_iter().chain(entries);
        entries.map(move |entry| [entry, rank.unwrap_or_default(), &[SEPARATOR], id])
    }

    /// The same, less the entries of these indexes.
    pub(super) fn without(&self, labels: &[Label]) -> Self {
        let entries = self.0.split_inclusive(|&byte| byte == SEPARATOR);
        let kept = entries.filter(|entry| !labels.iter().any(|label| entry.starts_with(label)));
        Self(kept.collect::<Vec<_>>().concat())
    }

    /// The first entry of an index.
    pub(super) fn entry(&self, label: &Label) -> Option<&[u8]> {
        self.entries().find(|entry| entry.starts_with(label))
    }
}

/// Takes a model's fields, in order.
#[derive(Debug)]
pub struct Writer {
    schema: &'static Schema,
    with_text: bool,
    text: Pack,
    spans: Vec<Option<Range<u32>>>,
    memo: Memo,
    /// Where each field's entries are in the memo.
    entries: Vec<Range<usize>>,
    failure: Option<BadField>,
}

impl Writer {
    fn over<M: Model>(value: &M, id: &M::Id, with_text: bool) -> Self {
        let mut writer = Self::new(M::__schema(), with_text);
        // A generated id's text sorts as the id does.
        if !writer.schema.generates_ids() {
            id.write_rank(&mut Values::new(&mut writer.memo.0, b"", false));
        }
        value.__write(&mut writer);
        writer.memo.0.push(SEPARATOR);
        writer
    }

    fn new(schema: &'static Schema, with_text: bool) -> Self {
        let fields = if with_text { schema.names.len() } else { 0 };
        let mut memo = Vec::with_capacity(32 * schema.indexes.len());
        memo.push(SEPARATOR);
        memo.extend_from_slice(&PRIMARY);
        Self {
            schema,
            with_text,
            text: Pack::with_capacity(32 * fields),
            spans: Vec::with_capacity(fields),
            memo: Memo(memo),
            entries: Vec::with_capacity(fields),
            failure: None,
        }
    }

    /// Takes the next field.
    #[inline]
    pub fn field<M, T, K>(&mut self, column: Column<M, T, K>, value: &T) {
        let start = self.memo.0.len();
        if let (Some(write), index @ 1..) = (column.codec.index, self.schema.index_of[column.at]) {
            let mut label = [SEPARATOR; 7];
            label[1..].copy_from_slice(&self.schema.indexes[index].label);
            write(
                value,
                &mut Values::new(&mut self.memo.0, &label, column.codec.ignore_case),
            );
        }
        if self.with_text {
            self.entries.push(start..self.memo.0.len());
            self.store(column.name, &|out| (column.codec.store)(value, out));
        }
    }

    fn store(
        &mut self,
        name: &'static str,
        store: &dyn Fn(&mut Vec<u8>) -> Result<bool, BadValue>,
    ) {
        let before = self.text.0.len();
        let out = &mut self.text.text(name).0;
        // A string with a four-byte length, which is filled in once it is known.
        out.extend([rmp::Marker::Str32.to_u8(), 0, 0, 0, 0]);
        let start = out.len();
        let present = store(out).unwrap_or_else(|reason| {
            self.failure.get_or_insert(BadField(name, reason));
            false
        });
        let length = (out.len() - start) as u32;
        out[start - 4..start].copy_from_slice(&length.to_be_bytes());
        self.spans
            .push(present.then_some(start as u32..out.len() as u32));
        if !present {
            out.truncate(before);
        }
    }

    fn finish(mut self, id: String) -> Result<Draft> {
        let schema = self.schema;
        Error::check_size(id.len(), limits::ID, || {
            format!("the id of a {}, in bytes,", schema.name())
        })?;
        if let Some(BadField(field, reason)) = self.failure {
            let (field, source) = (Some(field.to_owned()), Cause::new(reason));
            return Err(Error::Encode {
                model: schema.name(),
                id,
                field,
                source,
            });
        }
        let claims = self.claim();
        self.check_sizes(&id)?;
        self.store(VERSION, &|out| {
            out.extend_from_slice(token::random().as_bytes());
            Ok(true)
        });
        Ok(Draft {
            id,
            row: Row {
                bytes: self.text.0,
                spans: self.spans,
            },
            memo: self.memo,
            claims,
        })
    }

    /// Gives the entries of the unique constraints, and adds those of the composite ones to the memo.
    fn claim(&mut self) -> Vec<u8> {
        let mut claims = Vec::new();
        for index in self.schema.indexes[1..]
            .iter()
            .filter(|index| index.about.unique)
        {
            let values = index
                .fields
                .iter()
                .map(|&field| match self.schema.index_of[field] {
                    0 => &self.memo.entries().next().unwrap_or_default()[PRIMARY.len()..],
                    _ => &self.memo.0[self.entries[field].clone()][1 + PRIMARY.len()..],
                });
            if values.clone().any(|value| value == [END]) {
                continue;
            }
            let start = claims.len();
            claims.extend_from_slice(&index.label);
            values.for_each(|value| claims.extend_from_slice(value));
            claims.push(SEPARATOR);
            if index.fields.len() > 1 {
                self.memo.0.extend_from_slice(&claims[start..]);
            }
        }
        claims
    }

    fn check_sizes(&self, id: &str) -> Result<()> {
        let name = |field: Option<usize>| {
            format!(
                "{} {id:?}, field `{}`,",
                self.schema.name(),
                self.schema.names[field.unwrap_or_default()]
            )
        };
        let fields = 0..self.entries.len();
        Error::check_size(self.text.0.len(), limits::RECORD, || {
            let largest = fields
                .clone()
                .max_by_key(|&at| self.spans[at].as_ref().map(Range::len));
            format!("{} with the rest of the record, in bytes,", name(largest))
        })?;
        // An entry has at least a separator and a label, so a short memo is within every limit.
        if self.memo.0.len() <= limits::ENTRIES * (1 + PRIMARY.len()) {
            return Ok(());
        }
        let unindexed = "(`exclude` it to store it unindexed)";
        for (at, span) in self.entries.iter().enumerate() {
            let entries = self.memo.0[span.clone()].split(|&byte| byte == SEPARATOR);
            let longest = entries
                .map(<[u8]>::len)
                .max()
                .unwrap_or_default()
                .saturating_sub(PRIMARY.len() + 2);
            Error::check_size(longest, limits::INDEXED_VALUE, || {
                format!(
                    "{} as an indexed value {unindexed}, in bytes,",
                    name(Some(at))
                )
            })?;
        }
        let largest = name(fields.max_by_key(|&at| self.entries[at].len()));
        Error::check_size(self.memo.entries().count(), limits::ENTRIES, || {
            format!("{largest} with the record's other index entries {unindexed}, in entries,")
        })?;
        Error::check_size(self.memo.0.len(), limits::MEMO, || {
            format!("{largest} with the record's other index entries {unindexed}, in bytes,")
        })
    }
}
