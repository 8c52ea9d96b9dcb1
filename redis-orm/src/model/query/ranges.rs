//! Sets of index members.

use crate::model::schema::Label;
use crate::value::{END, SEPARATOR};

/// From the first bytes up to, and without, the second.
pub(in crate::model) type Range = (Vec<u8>, Vec<u8>);

/// Disjoint ranges of one index, as their ends in order. Bytes are inside if an odd number of ends
/// are at or before them.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Ranges(Vec<Vec<u8>>);

/// Every entry of an index that holds a value or `None`.
pub(in crate::model) fn whole(label: &Label) -> Range {
    (label.to_vec(), [&label[..], b">"].concat())
}

/// The entries that mark records as in need of mending.
pub(in crate::model) fn dirty(label: &Label) -> Range {
    ([&label[..], b"?"].concat(), [&label[..], b"@"].concat())
}

/// The first bytes after every member with this entry.
pub(in crate::model) fn past(entry: &[u8]) -> Vec<u8> {
    [&entry[..entry.len() - 1], &[SEPARATOR]].concat()
}

impl Ranges {
    pub(super) fn of((low, high): Range) -> Self {
        Self(if low < high {
            vec![low, high]
        } else {
            Vec::new()
        })
    }

    /// The members with any of these entries.
    pub(super) fn points(mut entries: Vec<Vec<u8>>) -> Self {
        entries.sort();
        entries.dedup();
        Self(
            entries
                .into_iter()
                .flat_map(|entry| [past(&entry), entry].into_iter().rev())
                .collect(),
        )
    }

    /// The one entry of all its members, if they have but one.
    pub(super) fn as_point(&self) -> Option<&[u8]> {
        match &self.0[..] {
            [low, high] if low.last() == Some(&END) && *high == past(low) => Some(low),
            _ => None,
        }
    }

    pub(super) fn ends(&self) -> &[Vec<u8>] {
        &self.0
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Range> {
        self.0
            .chunks_exact(2)
            .map(|ends| (ends[0].clone(), ends[1].clone()))
    }

    pub(super) fn contains(&self, bytes: &[u8]) -> bool {
        self.0.partition_point(|end| &end[..] <= bytes) % 2 == 1
    }

    /// The bytes for which `keep` holds, given whether each set has them.
    pub(super) fn combine(&self, other: &Self, keep: fn(bool, bool) -> bool) -> Self {
        let mut ends: Vec<&Vec<u8>> = self.0.iter().chain(&other.0).collect();
        ends.sort();
        let mut combined = Vec::new();
        for end in ends {
            if keep(self.contains(end), other.contains(end)) != (combined.len() % 2 == 1) {
                combined.push(end.clone());
            }
        }
        Self(combined)
    }

    pub(super) fn and(&self, other: &Self) -> Self {
        self.combine(other, |ours, theirs| ours && theirs)
    }

    pub(super) fn without(&self, other: &Self) -> Self {
        self.combine(other, |ours, theirs| ours && !theirs)
    }
}
