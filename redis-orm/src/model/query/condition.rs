//! A filter without its Rust types, and the rules of comparison.

use std::ops::{Bound, RangeBounds};

use super::node::Node;
use super::ranges::Ranges;
use crate::model::schema::index::Index;
use crate::model::schema::limits;
use crate::model::schema::member::{Label, PRIMARY, past, present, whole};
use crate::value::{END, INDEXED_PREFIX, SEPARATOR};
use crate::{Error, Result};

/// What a filter asks of a record.
#[derive(Debug, Clone)]
pub(crate) struct Condition {
    pub(super) node: Node,
    /// How many values it compares with.
    values: usize,
    /// The indexes of the enums that it compares by the order of their variants.
    pub(super) ranked: Vec<Label>,
}

impl Condition {
    pub(crate) const EVERYTHING: Self = Self {
        node: Node::EVERYTHING,
        values: 0,
        ranked: Vec::new(),
    };

    fn of(node: Node) -> Self {
        Self {
            node,
            values: 1,
            ranked: Vec::new(),
        }
    }

    /// The record's one entry in the index is among these.
    pub(crate) fn any_of(index: &Index, entries: Vec<Vec<u8>>) -> Result<Self> {
        let values = entries.len().max(1);
        let node = Node::In(index.label, Ranges::points(entries));
        Self {
            values,
            ..Self::of(node)
        }
        .within_limits()
    }

    /// The record has this entry among those of its list or map.
    pub(crate) fn has(index: &Index, entry: Vec<u8>) -> Self {
        Self::of(Node::Has {
            label: index.label,
            entry,
            wanted: true,
        })
    }

    /// The record's text starts with the text in this entry.
    pub(crate) fn starts_with(index: &Index, mut entry: Vec<u8>) -> Result<Self> {
        check_is_whole(index, &entry)?;
        entry.pop();
        Ok(Self::of(Node::In(
            index.label,
            Ranges::starting_with(&entry),
        )))
    }

    /// The record has all these entries among those of its words. If the last `is_unfinished`, it is enough
    /// that one starts so. With no entries, no record matches.
    pub(crate) fn has_words(
        index: &Index,
        mut entries: Vec<Vec<u8>>,
        is_unfinished: bool,
    ) -> Result<Self> {
        if let Some(last) = entries.last_mut().filter(|_| is_unfinished) {
            check_is_whole(index, last)?;
            last.pop();
        }
        entries.sort();
        entries.dedup();
        let nodes = Vec::from_iter(
            entries
                .into_iter()
                .map(|entry| Self::has(index, entry).node),
        );
        let values = nodes.len();
        let node = Node::Group {
            every: values > 0,
            nodes,
        };
        Self {
            values,
            ..Self::of(node)
        }
        .within_limits()
    }

    /// The record's generated id is in any of these ranges, whose ends are the texts of ids.
    pub(crate) fn generated_id(
        bounds: impl IntoIterator<Item = (Bound<String>, Bound<String>)>,
    ) -> Result<Self> {
        // A primary member ends with the id's text, and all such texts are equally long.
        let at = |id: String| [&PRIMARY[..], &[SEPARATOR], id.as_bytes()].concat();
        let after = |id: String| at(id + "!");
        let (mut ranges, mut values) = (Vec::new(), 0);
        for (low, high) in bounds.into_iter().take(limits::FILTER_VALUES + 1) {
            let low = match low {
                Bound::Included(id) => at(id),
                Bound::Excluded(id) => after(id),
                Bound::Unbounded => whole(&PRIMARY).0,
            };
            let high = match high {
                Bound::Included(id) => after(id),
                Bound::Excluded(id) => at(id),
                Bound::Unbounded => whole(&PRIMARY).1,
            };
            ranges.push(Ranges::of((low, high)));
            values += 1;
        }
        while ranges.len() > 1 {
            ranges = ranges
                .chunks(2)
                .map(|pair| pair[0].or(&pair[pair.len() - 1]))
                .collect();
        }
        Self {
            values,
            ..Self::of(Node::In(PRIMARY, ranges.pop().unwrap_or_default()))
        }
        .within_limits()
    }

    /// The record has a value whose entry lies between these. `None` and NaN are in no range.
    pub(crate) fn between(
        index: &Index,
        low: Bound<Vec<u8>>,
        high: Bound<Vec<u8>>,
    ) -> Result<Self> {
        for entry in [&low, &high].into_iter().filter_map(entry_of) {
            check_is_whole(index, entry)?;
        }
        let variants = index.variant_entries();
        let ranked = Vec::from_iter((!variants.is_empty()).then_some(index.label));
        let ranges = match variants.is_empty() {
            true => values_between(index, low, high),
            false => variants_between(variants, low, high),
        };
        let node = Node::In(index.label, ranges.and(&Ranges::of(present(&index.label))));
        Ok(Self {
            ranked,
            ..Self::of(node)
        })
    }

    /// `and` if `every` is set, and otherwise `or`.
    pub(crate) fn join(mut self, other: Self, every: bool) -> Result<Self> {
        self.ranked.extend(other.ranked);
        Self {
            node: self.node.join(other.node, every),
            values: self.values + other.values,
            ranked: self.ranked,
        }
        .within_limits()
    }

    pub(crate) fn negate(self) -> Self {
        Self {
            node: self.node.negate(),
            ..self
        }
    }

    fn within_limits(self) -> Result<Self> {
        let what = |unit| move || format!("a filter, in {unit},");
        Error::check_size(self.values, limits::FILTER_VALUES, what("values"))?;
        Error::check_size(
            self.node.depth(),
            limits::FILTER_DEPTH,
            what("levels of nesting"),
        )?;
        Ok(self)
    }
}

fn entry_of(bound: &Bound<Vec<u8>>) -> Option<&Vec<u8>> {
    match bound {
        Bound::Included(entry) | Bound::Excluded(entry) => Some(entry),
        Bound::Unbounded => None,
    }
}

/// Refuses to compare with a value that its entry does not hold whole. The index could not say on which
/// side of it a record with the same start lies.
fn check_is_whole(index: &Index, entry: &[u8]) -> Result<()> {
    let marks = b"=".len() + [END].len();
    Error::check_size(
        entry.len().saturating_sub(index.label.len() + marks),
        INDEXED_PREFIX,
        || {
            format!(
                "a value that `{}` is compared with (only `eq`, `ne` and `any_of` take a longer one), in indexed bytes,",
                index.about.name
            )
        },
    )
}

fn variants_between(variants: Vec<Vec<u8>>, low: Bound<Vec<u8>>, high: Bound<Vec<u8>>) -> Ranges {
    let rank = |entry| {
        variants
            .iter()
            .position(|variant| *variant == entry)
            .unwrap_or_default()
    };
    let ranks = (low.map(rank), high.map(rank));
    let inside = variants
        .into_iter()
        .enumerate()
        .filter(|(rank, _)| ranks.contains(rank));
    Ranges::points(inside.map(|(_, entry)| entry).collect())
}

fn values_between(index: &Index, low: Bound<Vec<u8>>, high: Bound<Vec<u8>>) -> Ranges {
    let nan = index.shape.and_then(|shape| match shape.encoding {
        "f32" => Some(&[u8::MAX; 4][..]),
        "f64" => Some(&[u8::MAX; 8]),
        _ => None,
    });
    let nan = nan.map(|bits| [&index.label[..], b"=", bits, &[END]].concat());
    if nan.is_some() && [&low, &high].map(entry_of).contains(&nan.as_ref()) {
        return Ranges::default();
    }
    let (first, last) = present(&index.label);
    let low = match low {
        Bound::Included(entry) => entry,
        Bound::Excluded(entry) => past(&entry),
        Bound::Unbounded => first,
    };
    let high = match high {
        Bound::Included(entry) => past(&entry),
        Bound::Excluded(entry) => entry,
        Bound::Unbounded => nan.unwrap_or(last),
    };
    Ranges::of((low, high))
}
