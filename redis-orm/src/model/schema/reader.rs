//! Turning the text of a row into a model's fields.

use std::cell::RefCell;

use super::column::Column;
use super::row::Row;
use crate::value::BadValue;

/// The name of a field that could not be read or written, and the reason.
#[derive(Debug)]
pub struct BadField(pub(crate) &'static str, pub(crate) BadValue);

/// The positions of the JSON fields that this program writes otherwise than they are stored, with its texts.
pub(super) type OwnTexts = RefCell<Vec<(usize, Vec<u8>)>>;

/// Gives a model its fields.
#[derive(Debug)]
pub struct Reader<'a> {
    pub(super) row: &'a Row,
    /// It is given when the record may be saved later.
    pub(super) own_texts: Option<&'a OwnTexts>,
}

impl Reader<'_> {
    /// The value of a field that is at this position in a row of selected fields.
    pub(crate) fn selected<M, T, K>(
        row: &Row,
        at: usize,
        mut column: Column<M, T, K>,
    ) -> Result<T, BadField> {
        column.at = at;
        Reader {
            row,
            own_texts: None,
        }
        .field(column)
    }

    /// The value of one field.
    #[inline]
    pub fn field<M, T, K>(&self, column: Column<M, T, K>) -> Result<T, BadField> {
        let (text, codec) = (self.row.get(column.at), column.codec);
        if let (None, Some(default)) = (text, codec.default) {
            return Ok(default());
        }
        let value = (codec.load)(text).map_err(|reason| BadField(column.name, reason))?;
        if let (Some(json), Some(own_texts), Some(text)) = (codec.json, self.own_texts, text)
            && let Some(own) = (json.text_of)(&value).filter(|own| own != text)
        {
            own_texts.borrow_mut().push((column.at, own));
        }
        Ok(value)
    }
}
