//! All of one record's index entries, as the table stores them beside the record.

use super::member::{Label, PRIMARY};
use crate::value::SEPARATOR;

/// A record's index entries, each a label and a value, with a separator on either side of each.
/// The first is the primary index's, whose value is the id's ordered bytes.
#[derive(Debug, Clone, Default)]
pub(crate) struct Memo(pub(crate) Vec<u8>);

impl Memo {
    pub(crate) fn entries(&self) -> impl Iterator<Item = &[u8]> + Clone {
        self.0
            .split(|&byte| byte == SEPARATOR)
            .filter(|entry| !entry.is_empty())
    }

    /// The index members that it stands for, each in pieces.
    pub(crate) fn members<'a>(&'a self, id: &'a [u8]) -> impl Iterator<Item = [&'a [u8]; 4]> {
        let mut entries = self.entries();
        let primary = entries
            .next()
            .and_then(|entry| entry.split_at_checked(PRIMARY.len()));
        let (label, rank) = primary.unzip();
        let entries = label.into_iter().chain(entries);
        entries.map(move |entry| [entry, rank.unwrap_or_default(), &[SEPARATOR], id])
    }

    /// The same, less the entries of these indexes.
    pub(crate) fn without(&self, labels: &[Label]) -> Self {
        let entries = self.0.split_inclusive(|&byte| byte == SEPARATOR);
        let kept = entries.filter(|entry| !labels.iter().any(|label| entry.starts_with(label)));
        Self(kept.collect::<Vec<_>>().concat())
    }

    /// The first entry of an index.
    pub(crate) fn entry(&self, label: &Label) -> Option<&[u8]> {
        self.entries().find(|entry| entry.starts_with(label))
    }
}
