//! A tree of tests on a record's index entries.

use super::ranges::Ranges;
use crate::base::lua::codes;
use crate::base::pack::Pack;
use crate::model::schema::member::{Label, PRIMARY, whole};
use crate::model::schema::memo::Memo;
use crate::value::SEPARATOR;

codes! {
    /// The kinds of node that `lib/filter.lua` tests.
    pub(super) enum NodeKind {
        Has as HAS_ENTRY = "has",
        In as IN_RANGES = "in",
        All as ALL_OF = "all",
        Any as ANY_OF = "any",
    }
}

#[derive(Debug, Clone)]
pub(crate) enum Node {
    /// The record's one entry in this index is in the ranges.
    In(Label, Ranges),
    /// The record has an entry that starts so among several, or has not.
    Has {
        label: Label,
        entry: Vec<u8>,
        wanted: bool,
    },
    /// All of the nodes hold if `every` is set, and otherwise at least one. None is a group of the same kind.
    Group { every: bool, nodes: Vec<Node> },
}

impl Node {
    pub(crate) const EVERYTHING: Self = Self::Group {
        every: true,
        nodes: Vec::new(),
    };

    /// Its nodes if it is a group with this value of `every`, and otherwise itself.
    pub(crate) fn into_parts(self, kind: bool) -> Vec<Self> {
        match self {
            Self::Group { every, nodes } if every == kind => nodes,
            node => vec![node],
        }
    }

    /// `and` if `every` is set, and otherwise `or`. Ranges of one index merge.
    pub(crate) fn join(self, other: Self, every: bool) -> Self {
        let mut nodes = self.into_parts(every);
        for node in other.into_parts(every) {
            let same_index = nodes
                .iter_mut()
                .find_map(|same_index| match (same_index, &node) {
                    (Self::In(ours, ranges), Self::In(theirs, more)) if ours == theirs => {
                        Some((ranges, more))
                    }
                    _ => None,
                });
            match same_index {
                Some((ranges, more)) if every => *ranges = ranges.and(more),
                Some((ranges, more)) => *ranges = ranges.or(more),
                None => nodes.push(node),
            }
        }
        if nodes.len() == 1 {
            nodes.swap_remove(0)
        } else {
            Self::Group { every, nodes }
        }
    }

    pub(crate) fn negate(self) -> Self {
        match self {
            Self::In(label, ranges) => Self::In(label, Ranges::of(whole(&label)).without(&ranges)),
            Self::Has {
                label,
                entry,
                wanted,
            } => Self::Has {
                label,
                entry,
                wanted: !wanted,
            },
            Self::Group { every, nodes } => Self::Group {
                every: !every,
                nodes: nodes.into_iter().map(Self::negate).collect(),
            },
        }
    }

    pub(crate) fn depth(&self) -> usize {
        match self {
            Self::Group { nodes, .. } => {
                1 + nodes.iter().map(Self::depth).max().unwrap_or_default()
            }
            _ => 0,
        }
    }

    /// Appends the label of each test.
    pub(crate) fn labels(&self, out: &mut Vec<Label>) {
        match self {
            Self::In(label, _) | Self::Has { label, .. } => out.push(*label),
            Self::Group { nodes, .. } => nodes.iter().for_each(|node| node.labels(out)),
        }
    }

    /// Whether the record with this memo and this id passes.
    pub(crate) fn matches(&self, memo: &Memo, id: &str) -> bool {
        match self {
            Self::In(label, ranges) => match memo.entry(label) {
                // A generated id has no bytes in the memo.
                Some(entry) if entry == PRIMARY => {
                    ranges.contains(&[entry, &[SEPARATOR], id.as_bytes()].concat())
                }
                entry => entry.is_some_and(|entry| ranges.contains(entry)),
            },
            Self::Has { entry, wanted, .. } => {
                memo.entries().any(|other| other.starts_with(entry)) == *wanted
            }
            Self::Group { every: true, nodes } => nodes.iter().all(|node| node.matches(memo, id)),
            Self::Group {
                every: false,
                nodes,
            } => nodes.iter().any(|node| node.matches(memo, id)),
        }
    }

    /// Writes it as `lib/filter.lua` reads it.
    pub(crate) fn pack(&self, out: &mut Pack) {
        let mut has = |entry: &[u8], wanted| {
            out.list(3)
                .text(NodeKind::Has.code())
                .joined(&[&[SEPARATOR], entry])
                .flag(wanted);
        };
        match self {
            Self::Has { entry, wanted, .. } => has(entry, *wanted),
            Self::In(label, ranges) => match ranges.as_point() {
                Some(entry) => has(entry, true),
                None => {
                    _ = out
                        .list(3)
                        .text(NodeKind::In.code())
                        .joined(&[&[SEPARATOR], label])
                        .texts(ranges.ends())
                }
            },
            Self::Group { every, nodes } => {
                out.list(2)
                    .text(if *every { NodeKind::All } else { NodeKind::Any }.code())
                    .list(nodes.len());
                nodes.iter().for_each(|node| node.pack(out));
            }
        }
    }
}
