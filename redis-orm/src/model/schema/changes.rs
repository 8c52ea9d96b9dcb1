//! Which of a record's fields have changed.

use super::encoded::Encoded;
use super::row::Row;
use super::spec::Schema;

impl Encoded {
    /// The positions of the fields in which it differs from the `stored` row.
    pub(crate) fn changed_fields(&self, schema: &Schema, stored: &Row) -> Vec<usize> {
        let mut changed = Vec::from_iter(self.fields_unlike(schema, stored));
        // This program may write a value otherwise than it is stored, and that is no change.
        if !changed.is_empty()
            && let Ok(read) = (schema.reencode)(&self.id, stored)
        {
            changed.retain(|&at| self.row.get(at) != read.row.get(at));
        }
        changed
    }

    /// The positions of the fields whose text differs from that in `row`.
    pub(crate) fn fields_unlike<'a>(
        &'a self,
        schema: &Schema,
        row: &'a Row,
    ) -> impl Iterator<Item = usize> + use<'a> {
        (0..schema.fields.len()).filter(|&at| self.row.get(at) != row.get(at))
    }
}
