//! A record that is ready to be written.

use std::borrow::Cow;

use super::memo::Memo;
use super::row::Row;
use super::unknown_members::{self, Reread};
use crate::base::pack::Pack;
use crate::value::BadValue;

/// A record's fields as text, and its index entries.
#[derive(Debug)]
pub(crate) struct Encoded {
    /// The id, as in its key.
    pub(crate) id: String,
    /// The fields, with a new version.
    pub(crate) row: Row,
    pub(crate) memo: Memo,
    /// The entries that no other record may have, each followed by a separator.
    pub(crate) unique_entries: Vec<u8>,
}

impl Encoded {
    /// The name and the text of each field that is not `None`, packed for a script.
    pub(crate) fn packed_fields(&self, names: &[&str]) -> Cow<'_, [u8]> {
        // The writer lays out a row's buffer in this very form.
        if self.row.is_as_stored() {
            return Cow::Borrowed(self.row.bytes());
        }
        let mut packed = Pack::default();
        for (at, name) in names.iter().enumerate() {
            if let Some(text) = self.row.stored(at) {
                packed.text(name).text(text);
            }
        }
        Cow::Owned(packed.0)
    }

    /// Carries over the members that a JSON field has in the `old` row and that this program does not know.
    pub(crate) fn keep_unknown_members(
        &mut self,
        at: usize,
        reread: Reread,
        old: &Row,
    ) -> Result<(), BadValue> {
        let merged = match (old.stored(at), self.row.get(at)) {
            (Some(stored), Some(new)) if stored != new => {
                unknown_members::keep(stored, new, reread)?
            }
            _ => None,
        };
        self.row.set_stored(at, merged);
        Ok(())
    }

    /// Notes that a JSON field is not written, so that Redis keeps the text of the `old` row.
    pub(crate) fn leave_as_stored(&mut self, at: usize, old: &Row) {
        let differing = old
            .stored(at)
            .filter(|&text| Some(text) != self.row.get(at));
        self.row.set_stored(at, differing.map(<[u8]>::to_vec));
    }
}
