//! A record as it is stored: the text of each field, and its version.

use std::cell::RefCell;
use std::ops::Range;

use redis::Value;

use super::{Column, Model};
use crate::base::error::Cause;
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
        Reader {
            row: self,
            echoes: None,
        }
        .read(key)
    }

    /// Decodes a value that may be saved later. Each JSON field's text becomes that of the value as it
    /// was decoded, since two equal `HashMap`s or `HashSet`s are written in different orders.
    pub(super) fn load<M: Model>(&mut self, key: &str) -> Result<M> {
        let echoes = RefCell::default();
        let value = Reader {
            row: self,
            echoes: Some(&echoes),
        }
        .read(key)?;
        for (at, text) in echoes.into_inner() {
            let start = self.bytes.len() as u32;
            self.bytes.extend(text);
            self.spans[at] = Some(start..self.bytes.len() as u32);
        }
        Ok(value)
    }
}

/// A field that could not be read or written.
#[derive(Debug)]
pub struct BadField(pub(super) &'static str, pub(super) BadValue);

/// Gives a model its fields.
#[derive(Debug)]
pub struct Reader<'a> {
    row: &'a Row,
    echoes: Option<&'a Echoes>,
}

/// New texts for the fields at these positions.
type Echoes = RefCell<Vec<(usize, Vec<u8>)>>;

impl Reader<'_> {
    fn read<M: Model>(&self, key: &str) -> Result<M> {
        M::__read(self).map_err(|BadField(field, reason)| Error::Decode {
            model: M::__schema().name(),
            id: key.to_owned(),
            field: Some(field.to_owned()),
            source: Cause::new(reason),
        })
    }

    /// The value of one field.
    #[inline]
    pub fn field<M, T, K>(&self, column: Column<M, T, K>) -> Result<T, BadField> {
        let text = self.row.get(column.at);
        if let (None, Some(default)) = (text, column.codec.default) {
            return Ok(default());
        }
        let value = (column.codec.load)(text).map_err(|reason| BadField(column.name, reason))?;
        if let (Some(echo), Some(echoes), Some(text)) = (column.codec.echo, self.echoes, text) {
            let echo = echo(&value).filter(|echo| echo != text);
            echoes
                .borrow_mut()
                .extend(echo.map(|echo| (column.at, echo)));
        }
        Ok(value)
    }
}
