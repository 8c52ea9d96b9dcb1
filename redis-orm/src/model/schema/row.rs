//! A record as it is stored: the text of each field, and its version.

use std::ops::Range;

use redis::Value;

use crate::{Error, Result};

/// What a script gives in place of the packed fields of a record whose key holds another type.
pub(crate) const NOT_A_HASH: &str = "!";

/// The text of each of a schema's `names`, in one buffer.
#[derive(Debug, Clone, Default)]
pub(crate) struct Row {
    bytes: Vec<u8>,
    /// Where each text is in `bytes`. It is empty only for a key that is not a hash.
    spans: Vec<Option<Range<u32>>>,
    /// The JSON fields whose stored text differs from this program's, by position. Such a text may
    /// have members that this program does not know.
    stored_json: Vec<(usize, Vec<u8>)>,
}

impl Row {
    pub(super) fn new(bytes: Vec<u8>, spans: Vec<Option<Range<u32>>>) -> Self {
        Self {
            bytes,
            spans,
            stored_json: Vec::new(),
        }
    }

    /// Stands for a record whose key holds another type. Decoding it gives an error.
    pub(crate) fn not_a_hash() -> Self {
        Self::default()
    }

    /// Reads the reply to an `HMGET`. A record that is not there gives `None`.
    pub(crate) fn from_reply(reply: Value) -> Result<Option<Self>> {
        let Value::Array(values) = reply else {
            return Err(Error::server("expected the fields of a record"));
        };
        let texts = values.iter().map(|value| match value {
            Value::BulkString(text) => Some(text),
            _ => None,
        });
        let mut bytes = Vec::with_capacity(texts.clone().flatten().map(Vec::len).sum());
        let spans = texts.map(|text| {
            let start = bytes.len() as u32;
            bytes.extend_from_slice(text?);
            Some(start..bytes.len() as u32)
        });
        let spans = spans.collect();
        Ok(Self::new(bytes, spans).if_present())
    }

    /// Reads the fields that a script has packed as a list. No bytes at all give `None`.
    pub(crate) fn from_packed(bytes: Vec<u8>) -> Result<Option<Self>> {
        if bytes == NOT_A_HASH.as_bytes() {
            return Ok(Some(Self::not_a_hash()));
        }
        let mut rest = &bytes[..];
        let fields = rmp::decode::read_array_len(&mut rest).unwrap_or_default();
        let mut spans = Vec::with_capacity(fields as usize);
        while !rest.is_empty() {
            // An absent field is `false`, which is one byte and no string.
            let Ok(length) = rmp::decode::read_str_len(&mut rest) else {
                spans.push(None);
                continue;
            };
            let start = (bytes.len() - rest.len()) as u32;
            rest = rest
                .get(length as usize..)
                .ok_or_else(|| Error::server("a record was cut short"))?;
            spans.push(Some(start..start + length));
        }
        Ok(Self::new(bytes, spans).if_present())
    }

    fn if_present(self) -> Option<Self> {
        self.spans.iter().any(Option::is_some).then_some(self)
    }

    pub(crate) fn is_hash(&self) -> bool {
        !self.spans.is_empty()
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The text of the field at this position, as this program writes it.
    pub(crate) fn get(&self, at: usize) -> Option<&[u8]> {
        let span = self.spans.get(at)?.as_ref()?;
        Some(&self.bytes[span.start as usize..span.end as usize])
    }

    /// The text of that field as Redis has it.
    pub(crate) fn stored(&self, at: usize) -> Option<&[u8]> {
        let json = self.stored_json.iter().find(|(field, _)| *field == at);
        json.map(|(_, text)| &text[..]).or_else(|| self.get(at))
    }

    /// Notes what Redis has, or is about to have, in a JSON field. `None` is this program's own text.
    pub(super) fn set_stored(&mut self, at: usize, text: Option<Vec<u8>>) {
        self.stored_json.retain(|(field, _)| *field != at);
        self.stored_json.extend(text.map(|text| (at, text)));
    }

    /// Whether Redis has this program's own text in every field.
    pub(super) fn is_as_stored(&self) -> bool {
        self.stored_json.is_empty()
    }

    /// Gives a JSON field this program's own text, and remembers the stored one.
    pub(super) fn set_own(&mut self, at: usize, text: &[u8]) {
        self.set_stored(at, self.get(at).map(<[u8]>::to_vec));
        self.set(at, Some(text));
    }

    /// A row with these texts, one for each of a schema's `names`.
    pub(crate) fn of<'a>(texts: impl ExactSizeIterator<Item = Option<&'a [u8]>>) -> Self {
        let mut row = Self::new(Vec::new(), vec![None; texts.len()]);
        texts.enumerate().for_each(|(at, text)| row.set(at, text));
        row
    }

    pub(crate) fn set(&mut self, at: usize, text: Option<&[u8]>) {
        let start = self.bytes.len() as u32;
        self.bytes.extend_from_slice(text.unwrap_or_default());
        self.spans[at] = text.map(|_| start..self.bytes.len() as u32);
    }

    /// Takes a field to be absent.
    pub(crate) fn forget(&mut self, at: usize) {
        self.spans[at] = None;
    }

    /// The record's version, which is empty for a hash that was made by hand.
    pub(crate) fn version(&self) -> &[u8] {
        self.get(self.spans.len().wrapping_sub(1))
            .unwrap_or_default()
    }
}
