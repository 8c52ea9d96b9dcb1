//! One way through the indexes.

use super::node::Node;
use super::order::{Order, Position};
use super::ranges::Ranges;
use crate::model::schema::member::{Label, PRIMARY, Range, past, successor};
use crate::value::END;

/// How much of a query's order a path's members have, from the least to the most.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Sequence {
    /// None of it, and a record may come several times.
    #[default]
    Unsorted,
    /// That of the first sort key, so only ties need sorting.
    ByFirstKey,
    InOrder,
}

/// Ranges of index members that include every match.
#[derive(Debug, Default)]
pub(crate) struct Path {
    pub(crate) labels: Vec<Label>,
    /// In a composite index, these are ranges of one field's own index, and `within` says where they lie.
    pub(super) ranges: Vec<Range>,
    /// The positions of the conjuncts that all its members pass, ascending.
    pub(super) serves: Vec<usize>,
    pub(crate) sequence: Sequence,
    /// The entry of all its members, if they share one.
    pub(super) point: Option<Vec<u8>>,
    pub(super) within: Option<Within>,
    /// Whether its members are of one index, in which a record has at most one.
    pub(super) is_scalar: bool,
}

/// The place of one field in a composite index.
#[derive(Debug)]
pub(super) struct Within {
    /// The composite's label with the values of the fields before it, for each choice of those values.
    pub(super) prefixes: Vec<Vec<u8>>,
    /// The number of fields before it.
    pub(super) before: usize,
    /// The number of the composite's fields.
    pub(super) fields: usize,
}

impl Path {
    pub(super) fn over(label: Label, ranges: &Ranges) -> Self {
        Self {
            labels: vec![label],
            ranges: ranges.iter().collect(),
            point: ranges.as_point().map(<[u8]>::to_vec),
            ..Self::default()
        }
    }

    /// A path that has every record which passes `node`, unless that would take the whole table.
    pub(super) fn covering(node: &Node) -> Option<Self> {
        match node {
            Node::In(label, ranges) => Some(Self {
                is_scalar: true,
                ..Self::over(*label, ranges)
            }),
            Node::Has {
                label,
                entry,
                wanted,
            } => wanted.then(|| Self::over(*label, &Ranges::starting_with(entry))),
            Node::Group { every: true, nodes } => nodes
                .iter()
                .filter_map(Self::covering)
                .min_by_key(|path| path.point.is_none()),
            Node::Group {
                every: false,
                nodes,
            } => {
                let mut union = Self::default();
                for node in nodes {
                    let path = Self::covering(node)?;
                    union.labels.extend(path.labels);
                    union.ranges.extend(path.ranges);
                }
                Some(union)
            }
        }
    }

    pub(crate) fn is_in_order(&self) -> bool {
        self.sequence == Sequence::InOrder
    }

    /// The entry that every match has, if the path is that entry's members. Those are in the order of ids.
    pub(super) fn shared_entry(&self) -> Option<&[u8]> {
        let is_plain = self.within.is_none() && self.labels != [PRIMARY];
        self.point
            .as_deref()
            .filter(|_| is_plain && !self.serves.is_empty())
    }

    /// Whether a member is enough to find its record's [`position`](Self::position), though the path is not in order.
    pub(super) fn has_positions(&self, order: &Order) -> bool {
        order.keys.is_empty() && (self.is_scalar || self.within.is_some())
    }

    /// Whether it serves all the conjuncts that `other` does, and is as well sorted.
    pub(super) fn supersedes(&self, other: &Self) -> bool {
        !other.serves.is_empty()
            && self.sequence >= other.sequence
            && other.serves.iter().all(|at| self.serves.contains(at))
    }

    /// Whether it is walked from its last member to its first.
    pub(super) fn descends(&self, order: &Order) -> bool {
        self.sequence == Sequence::Unsorted
            || order
                .keys
                .first()
                .map_or(order.descending, |key| key.descending)
    }

    /// What comes before the id's bytes in the members of a path that is in the order of ids.
    fn id_prefix(&self) -> &[u8] {
        self.point
            .as_deref()
            .filter(|_| self.labels[0] != PRIMARY)
            .unwrap_or(&PRIMARY)
    }

    /// Puts the ranges in the query's order, which for an enum is not that of their bytes.
    pub(super) fn arrange(&mut self, order: &Order) {
        if self.sequence == Sequence::Unsorted {
            return;
        }
        if let Some(key) = order.keys.first().filter(|key| !key.variants.is_empty()) {
            let known = Ranges::points(key.variants.clone());
            let pieces = self.ranges.drain(..).map(Ranges::of);
            let pieces = pieces.flat_map(|range| [range.and(&known), range.without(&known)]);
            self.ranges = pieces
                .flat_map(|piece| piece.iter().collect::<Vec<_>>())
                .collect();
            self.ranges.sort_by_key(|(low, _)| key.rank(low));
        }
        if self.descends(order) {
            self.ranges.reverse();
        }
    }

    /// The number of ranges that it takes in the index.
    pub(super) fn width(&self) -> usize {
        self.ranges.len()
            * self
                .within
                .as_ref()
                .map_or(1, |within| within.prefixes.len())
    }

    /// The ranges to walk, in order. As far as the path is sorted, they leave out what comes before `after`.
    pub(super) fn ranges(&self, order: &Order, after: Option<&Position>) -> Vec<Range> {
        let ranges = match after.filter(|_| self.sequence != Sequence::Unsorted) {
            Some(after) => self.ranges_after(order, after),
            None => self.ranges.clone(),
        };
        let Some(Within { prefixes, .. }) = &self.within else {
            return ranges;
        };
        let placed = prefixes.iter().flat_map(|prefix| {
            let place = move |end: &[u8]| [prefix, &end[PRIMARY.len()..]].concat();
            ranges
                .iter()
                .map(move |(low, high)| (place(low), place(high)))
        });
        placed.collect()
    }

    fn ranges_after(&self, order: &Order, after: &Position) -> Vec<Range> {
        let entry = after
            .entries
            .first()
            .map_or_else(|| self.id_prefix(), Vec::as_slice);
        // Where a walk forwards goes on, and where a walk backwards does.
        let (start, end) = if self.is_in_order() {
            let values = after
                .entries
                .iter()
                .skip(1)
                .map(|entry| &entry[PRIMARY.len()..]);
            let member =
                Vec::from_iter([entry].into_iter().chain(values).chain([&after.suffix[..]]))
                    .concat();
            (successor(&member), member)
        } else {
            (entry.to_vec(), past(entry))
        };
        let rank = |entry: &[u8]| order.keys.first().map_or(0, |key| key.rank(entry));
        let descending = self.descends(order);
        let clip = |(low, high): &Range| match rank(low).cmp(&rank(entry)) {
            side if side.is_ne() => {
                (side.is_lt() == descending).then(|| (low.clone(), high.clone()))
            }
            _ if descending => Some((low.clone(), high.min(&end).clone())),
            _ => Some((low.max(&start).clone(), high.clone())),
        };
        self.ranges
            .iter()
            .filter_map(clip)
            .filter(|(low, high)| low < high)
            .collect()
    }

    /// The place of a member, if the path is in order or [has positions](Self::has_positions).
    pub(super) fn position(&self, order: &Order, mut member: Vec<u8>) -> Position {
        let (before, fields) = match &self.within {
            Some(within) => (within.before, within.fields),
            None if order.keys.is_empty()
                && (self.labels[0] == PRIMARY || self.point.is_some()) =>
            {
                member.drain(..self.id_prefix().len().min(member.len()));
                return Position {
                    entries: Vec::new(),
                    suffix: member,
                };
            }
            None => (0, 1),
        };
        let values = member.get(PRIMARY.len()..).unwrap_or_default();
        let values = values.split_inclusive(|&byte| byte == END).take(fields);
        let keyed = order.keys.iter().zip(values.clone().skip(before));
        let entries = keyed
            .map(|(key, value)| [&key.index.label, value].concat())
            .collect();
        let length = PRIMARY.len() + values.map(<[u8]>::len).sum::<usize>();
        member.drain(..length.min(member.len()));
        Position {
            entries,
            suffix: member,
        }
    }
}
