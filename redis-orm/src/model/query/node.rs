//! A filter without its Rust types.

use super::ranges::{Ranges, whole};
use crate::base::pack::Pack;
use crate::model::encode::Memo;
use crate::model::schema::Label;
use crate::value::SEPARATOR;

#[derive(Debug, Clone)]
pub(super) enum Node {
    /// The record's one entry in this index is in the ranges.
    In(Label, Ranges),
    /// The record has this entry among several, or has not.
    Has {
        label: Label,
        entry: Vec<u8>,
        wanted: bool,
    },
    /// Every one of the nodes holds, or else any one. None of them is a group of the same kind.
    Group { every: bool, nodes: Vec<Node> },
}

impl Node {
    pub(super) const EVERYTHING: Self = Self::Group {
        every: true,
        nodes: Vec::new(),
    };

    /// The nodes of the group of this kind that it amounts to.
    pub(super) fn into_parts(self, kind: bool) -> Vec<Self> {
        match self {
            Self::Group { every, nodes } if every == kind => nodes,
            node => vec![node],
        }
    }

    /// Both nodes, or else either. Conditions on one field merge.
    pub(super) fn join(self, other: Self, every: bool) -> Self {
        let mut nodes = self.into_parts(every);
        for node in other.into_parts(every) {
            let twin = nodes.iter_mut().find_map(|twin| match (twin, &node) {
                (Self::In(ours, ranges), Self::In(theirs, more)) if ours == theirs => {
                    Some((ranges, more))
                }
                _ => None,
            });
            match twin {
                Some((ranges, more)) if every => *ranges = ranges.and(more),
                Some((ranges, more)) => {
                    *ranges = ranges.combine(more, |ours, theirs| ours || theirs)
                }
                None => nodes.push(node),
            }
        }
        if nodes.len() == 1 {
            nodes.swap_remove(0)
        } else {
            Self::Group { every, nodes }
        }
    }

    pub(super) fn negate(self) -> Self {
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

    pub(super) fn depth(&self) -> usize {
        match self {
            Self::Group { nodes, .. } => {
                1 + nodes.iter().map(Self::depth).max().unwrap_or_default()
            }
            _ => 0,
        }
    }

    /// The label of each condition.
    pub(super) fn labels(&self, out: &mut Vec<Label>) {
        match self {
            Self::In(label, _) | Self::Has { label, .. } => out.push(*label),
            Self::Group { nodes, .. } => nodes.iter().for_each(|node| node.labels(out)),
        }
    }

    pub(super) fn matches(&self, memo: &Memo) -> bool {
        match self {
            Self::In(label, ranges) => memo
                .entry(label)
                .is_some_and(|entry| ranges.contains(entry)),
            Self::Has { entry, wanted, .. } => {
                memo.entries().any(|other| other == entry) == *wanted
            }
            Self::Group { every: true, nodes } => nodes.iter().all(|node| node.matches(memo)),
            Self::Group {
                every: false,
                nodes,
            } => nodes.iter().any(|node| node.matches(memo)),
        }
    }

    /// Writes it as `lua/lib/filter.lua` reads it.
    pub(super) fn pack(&self, out: &mut Pack) {
        let mut has = |entry: &[u8], wanted| {
            out.list(3)
                .text("has")
                .joined(&[&[SEPARATOR], entry, &[SEPARATOR]])
                .flag(wanted);
        };
        match self {
            Self::Has { entry, wanted, .. } => has(entry, *wanted),
            Self::In(label, ranges) => match ranges.as_point() {
                Some(entry) => has(entry, true),
                None => {
                    _ = out
                        .list(3)
                        .text("in")
                        .joined(&[&[SEPARATOR], label])
                        .texts(ranges.ends())
                }
            },
            Self::Group { every, nodes } => {
                out.list(2)
                    .text(if *every { "all" } else { "any" })
                    .list(nodes.len());
                nodes.iter().for_each(|node| node.pack(out));
            }
        }
    }
}
