//! Turning a value into the text of its fields and its index entries.

use std::ops::Range;

use super::column::Column;
use super::encoded::Encoded;
use super::limits;
use super::member::PRIMARY;
use super::memo::Memo;
use super::reader::BadField;
use super::row::Row;
use super::spec::{Schema, VERSION};
use crate::base::pack::Pack;
use crate::base::token;
use crate::value::{BadValue, END, Identifier, SEPARATOR, Values};
use crate::{Error, Result};

/// Takes a model's fields, in order.
#[derive(Debug)]
pub struct Writer {
    schema: &'static Schema,
    with_text: bool,
    /// The name and the text of each field that is not `None`.
    text: Pack,
    /// Where each field's text is in `text`.
    spans: Vec<Option<Range<u32>>>,
    memo: Memo,
    /// Where each field's entries are in the memo.
    entries: Vec<Range<usize>>,
    failure: Option<BadField>,
}

impl Writer {
    /// Takes the fields that `write` gives it. Without `with_text` it makes only the index entries.
    pub(super) fn over(
        schema: &'static Schema,
        id: &impl Identifier,
        with_text: bool,
        write: impl FnOnce(&mut Self),
    ) -> Self {
        let mut writer = Self::new(schema, with_text);
        // A generated id's text sorts as the id does.
        if !schema.generates_ids() {
            id.write_rank(&mut Values::new(&mut writer.memo.0, b"", false));
        }
        write(&mut writer);
        writer.memo.0.push(SEPARATOR);
        writer
    }

    pub(super) fn into_memo(self) -> Memo {
        self.memo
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
            self.store(column.name, &|out| column.codec.store(value, out));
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

    /// Checks the limits, and gives the record a new version.
    pub(super) fn finish(mut self, id: String) -> Result<Encoded> {
        let schema = self.schema;
        Error::check_size(id.len(), limits::ID, || {
            format!("the id of a {}, in bytes,", schema.name())
        })?;
        if let Some(BadField(field, reason)) = self.failure {
            return Err(schema.unstorable(&id, field, reason));
        }
        let unique_entries = self.unique_entries();
        self.add_relation_entries();
        self.check_sizes(&id)?;
        self.store(VERSION, &|out| {
            out.extend_from_slice(token::random().as_bytes());
            Ok(true)
        });
        Ok(Encoded {
            id,
            row: Row::new(self.text.0, self.spans),
            memo: self.memo,
            unique_entries,
        })
    }

    /// Gives the entries of the unique constraints, and adds those of every composite index to the memo.
    fn unique_entries(&mut self) -> Vec<u8> {
        let mut unique = Vec::new();
        for index in self.schema.indexes[1..]
            .iter()
            .filter(|index| index.about.unique || index.fields.len() > 1)
        {
            let values = index
                .fields
                .iter()
                .map(|&field| match self.schema.index_of[field] {
                    0 => &self.memo.entries().next().unwrap_or_default()[PRIMARY.len()..],
                    _ => &self.memo.0[self.entries[field].clone()][1 + PRIMARY.len()..],
                });
            // `None` never collides.
            if index.about.unique && values.clone().any(|value| value == [END]) {
                continue;
            }
            let start = unique.len();
            unique.extend_from_slice(&index.label);
            values.for_each(|value| unique.extend_from_slice(value));
            unique.push(SEPARATOR);
            if index.fields.len() > 1 {
                self.memo.0.extend_from_slice(&unique[start..]);
            }
            if !index.about.unique {
                unique.truncate(start);
            }
        }
        unique
    }

    fn add_relation_entries(&mut self) {
        for (index, _) in self.schema.relations() {
            if let Some(span) = &self.spans[index.fields[0]] {
                let id =
                    String::from_utf8_lossy(&self.text.0[span.start as usize..span.end as usize]);
                Values::new(&mut self.memo.0, &index.label, false)
                    .start()
                    .text_part(&id);
                self.memo.0.push(SEPARATOR);
            }
        }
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
        let largest = name(fields.max_by_key(|&at| self.entries[at].len()));
        let of_words = (0..self.entries.len()).filter(|&at| self.schema.fields[at].has_words());
        let bytes = of_words.flat_map(|at| &self.memo.0[self.entries[at].clone()]);
        let words = bytes.filter(|&&byte| byte == SEPARATOR).count();
        Error::check_size(words, limits::WORDS, || {
            format!("{largest} in distinct words,")
        })?;
        Error::check_size(self.memo.entries().count() - words, limits::ENTRIES, || {
            format!("{largest} with the record's other index entries {unindexed}, in entries,")
        })?;
        Error::check_size(self.memo.0.len(), limits::MEMO, || {
            format!("{largest} with the record's other index entries {unindexed}, in bytes,")
        })
    }
}
