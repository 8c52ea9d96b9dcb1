//! A record as it is stored: the text of each field, and its version.

use std::ops::Range;

use redis::Value;

use super::{Column, Model};
use crate::error::Cause;
use crate::value::BadValue;
use crate::{Error, Result};

/// The values of a schema's `names`, in one buffer.
#[derive(Debug, Clone, Default)]
pub(super) struct Row {
    pub(super) bytes: Vec<u8>,
    pub(super) spans: Vec<Option<Range<u32>>>,
}

impl Row {
    /// Reads the reply to an `HMGET`. A record that is not there gives `None`.
    pub(super) fn from_reply(reply: Value) -> Result<Option<Self>> {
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
        Ok(Self {
            spans: spans.collect(),
            bytes,
        }
        .if_present())
    }

    /// Reads the same from a script, which packs it as a list, or gives nothing.
    pub(super) fn from_packed(bytes: Vec<u8>) -> Result<Option<Self>> {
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
        Ok(Self { bytes, spans }.if_present())
    }

    fn if_present(self) -> Option<Self> {
        self.spans.iter().any(Option::is_some).then_some(self)
    }

    pub(super) fn get(&self, at: usize) -> Option<&[u8]> {
        let span = self.spans.get(at)?.as_ref()?;
        Some(&self.bytes[span.start as usize..span.end as usize])
    }

    /// Empty for a hash that was made by hand.
    pub(super) fn version(&self) -> &[u8] {
        self.get(self.spans.len() - 1).unwrap_or_default()
    }

    pub(super) fn decode<M: Model>(&self, key: &str) -> Result<M> {
        M::__read(&Reader(self)).map_err(|BadField(field, reason)| Error::Decode {
            model: M::__schema().name(),
            id: key.to_owned(),
            field: Some(field.to_owned()),
            source: Cause::new(reason),
        })
    }
}

/// A field that could not be read or written.
#[derive(Debug)]
pub struct BadField(pub(super) &'static str, pub(super) BadValue);

/// Gives a model its fields.
#[derive(Debug)]
pub struct Reader<'a>(&'a Row);

impl Reader<'_> {
    /// The value of one field.
    #[inline]
    pub fn field<M, T, K>(&self, column: Column<M, T, K>) -> Result<T, BadField> {
        match (self.0.get(column.at), column.codec.default) {
            (None, Some(default)) => Ok(default()),
            (text, _) => (column.codec.load)(text).map_err(|reason| BadField(column.name, reason)),
        }
    }
}
