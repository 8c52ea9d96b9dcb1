//! Sets of index members.

use crate::model::schema::member::{Range, past};
use crate::value::END;

/// Disjoint ranges of one index, as their ends in order. Bytes are inside if an odd number of ends
/// are at or before them.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Ranges(Vec<Vec<u8>>);

impl Ranges {
    pub(crate) fn of((low, high): Range) -> Self {
        Self(if low < high {
            vec![low, high]
        } else {
            Vec::new()
        })
    }

    /// The members with any of these entries.
    pub(crate) fn points(mut entries: Vec<Vec<u8>>) -> Self {
        entries.sort();
        entries.dedup();
        Self(
            entries
                .into_iter()
                .flat_map(|entry| [past(&entry), entry].into_iter().rev())
                .collect(),
        )
    }

    /// The members with this entry, or if it is unfinished text, with any entry that starts so.
    pub(crate) fn starting_with(entry: &[u8]) -> Self {
        let high = match entry.last() {
            Some(&END) => past(entry),
            // No UTF-8 holds this byte.
            _ => [entry, &[u8::MAX]].concat(),
        };
        Self::of((entry.to_vec(), high))
    }

    /// Its entries, if each of its ranges covers exactly one.
    pub(crate) fn as_points(&self) -> Option<Vec<&[u8]>> {
        self.0.chunks_exact(2).map(point).collect()
    }

    /// The entry that all its members have, if it covers exactly one.
    pub(crate) fn as_point(&self) -> Option<&[u8]> {
        point(&self.0)
    }

    pub(crate) fn ends(&self) -> &[Vec<u8>] {
        &self.0
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Range> {
        self.0
            .chunks_exact(2)
            .map(|ends| (ends[0].clone(), ends[1].clone()))
    }

    pub(crate) fn contains(&self, bytes: &[u8]) -> bool {
        self.0.partition_point(|end| &end[..] <= bytes) % 2 == 1
    }

    /// The bytes for which `keep` holds, given whether each set has them.
    fn combine(&self, other: &Self, keep: fn(bool, bool) -> bool) -> Self {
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

    pub(crate) fn and(&self, other: &Self) -> Self {
        self.combine(other, |ours, theirs| ours && theirs)
    }

    pub(crate) fn or(&self, other: &Self) -> Self {
        self.combine(other, |ours, theirs| ours || theirs)
    }

    pub(crate) fn without(&self, other: &Self) -> Self {
        self.combine(other, |ours, theirs| ours && !theirs)
    }
}

fn point(ends: &[Vec<u8>]) -> Option<&[u8]> {
    match ends {
        [low, high] if low.last() == Some(&END) && *high == past(low) => Some(low),
        _ => None,
    }
}
