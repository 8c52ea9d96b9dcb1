//! The ways through the indexes that a query can take. The server picks one by their sizes.

use super::condition::Condition;
use super::node::Node;
use super::order::{Order, Position};
use super::ranges::Ranges;
use crate::base::pack::Pack;
use crate::model::schema::member::{Label, PRIMARY, Range, past, successor, whole};
use crate::model::schema::spec::Schema;
use crate::value::END;

/// About how many tests of a filter one script makes.
const TESTS: usize = 3000;
/// The most index members that one script looks at.
const MEMBERS: usize = 1000;

/// Ranges of index members that include every match.
#[derive(Debug)]
pub(crate) struct Path {
    pub(crate) labels: Vec<Label>,
    ranges: Vec<Range>,
    /// The position of the conjunct that all its members pass, if there is one.
    pub(super) serves: Option<usize>,
    /// Whether it has each record once, in the query's order.
    pub(crate) in_order: bool,
    /// The entry of all its members, if they share one.
    point: Option<Vec<u8>>,
}

/// A query, and the paths that could answer it.
#[derive(Debug)]
pub(crate) struct Plan {
    /// The conditions that a match passes every one of.
    pub(crate) conjuncts: Vec<Node>,
    pub(crate) order: Order,
    /// Whether the rows may come in any order, so that a position on one path means nothing on another.
    pub(super) any_order: bool,
    pub(crate) paths: Vec<Path>,
    /// The indexes that must be ready.
    pub(super) labels: Vec<Label>,
    /// The ranges that must be empty: those of an enum's unknown variants, where their order would matter.
    pub(super) unknown_variants: Vec<Range>,
    /// The script's argument that every step shares.
    pub(super) packed: Vec<u8>,
    /// The members that one script may look at.
    pub(super) budget: usize,
}

impl Plan {
    /// With no `order`, the rows may come in any.
    pub(crate) fn new(schema: &Schema, condition: Condition, order: Option<Order>) -> Self {
        let mut labels = Vec::new();
        condition.node.labels(&mut labels);
        let tests = labels.len().max(1);
        let (any_order, mut order) = (order.is_none(), order.unwrap_or_default());
        // New ids and later times sort last, so going backwards leaves most writers behind.
        order.descending |= any_order;
        labels.extend(order.keys.iter().map(|key| key.index.label));
        labels.retain(|label| *label != PRIMARY);
        labels.sort_unstable();
        labels.dedup();

        let conjuncts = condition.node.into_parts(true);
        let paths = paths(&conjuncts, &order, any_order);
        // Each range takes a command of its own, so a script with many looks at fewer members.
        let ranges: usize = paths.iter().map(|path| path.ranges.len()).sum();
        let budget = (TESTS / tests)
            .min(100 * MEMBERS / ranges.max(1))
            .clamp(4, MEMBERS);

        let mut packed = Pack::with_capacity(256);
        packed
            .text(&schema.signature)
            .texts(&labels)
            .list(conjuncts.len());
        conjuncts
            .iter()
            .for_each(|conjunct| conjunct.pack(&mut packed));
        packed.texts(&schema.names);
        Self {
            unknown_variants: unknown_variants(schema, condition.ranked, &conjuncts, &order),
            conjuncts,
            order,
            any_order,
            paths,
            labels,
            packed: packed.0,
            budget,
        }
    }

    /// The label of each index that the filter tests.
    pub(crate) fn filter_labels(&self) -> Vec<Label> {
        let mut labels = Vec::new();
        self.conjuncts
            .iter()
            .for_each(|conjunct| conjunct.labels(&mut labels));
        labels
    }

    /// Whether every member of the path is a match.
    pub(crate) fn is_exact(&self, path: &Path) -> bool {
        self.conjuncts.len() == usize::from(path.serves.is_some())
    }

    /// The ranges to walk, in order. A path in order starts after `after`; any other is walked whole.
    pub(crate) fn ranges(&self, path: &Path, after: Option<&Position>) -> Vec<Range> {
        let Some(after) = after.filter(|_| path.in_order) else {
            return path.ranges.clone();
        };
        let entry = after
            .entries
            .first()
            .map_or_else(|| path.id_prefix(), Vec::as_slice);
        let member = [entry, &after.suffix].concat();
        let rank = |entry: &[u8]| self.order.keys.first().map_or(0, |key| key.rank(entry));
        let descending = self.order.descending;
        let clip = |(low, high): &Range| match rank(low).cmp(&rank(entry)) {
            side if side.is_ne() => {
                (side.is_lt() == descending).then(|| (low.clone(), high.clone()))
            }
            _ if descending => Some((low.clone(), high.min(&member).clone())),
            _ => Some((low.clone().max(successor(&member)), high.clone())),
        };
        path.ranges
            .iter()
            .filter_map(clip)
            .filter(|(low, high)| low < high)
            .collect()
    }

    /// The place of a member of a path that is in order.
    pub(crate) fn position(&self, path: &Path, mut member: Vec<u8>) -> Position {
        let length = if path.labels[0] == PRIMARY || path.point.is_some() {
            path.id_prefix().len()
        } else {
            member
                .iter()
                .position(|&byte| byte == END)
                .map_or(0, |end| end + 1)
        };
        let suffix = member.split_off(length.min(member.len()));
        Position {
            entries: if self.order.keys.is_empty() {
                Vec::new()
            } else {
                vec![member]
            },
            suffix,
        }
    }
}

/// A path for each conjunct that an index can narrow, and one in the query's order if there can be one.
fn paths(conjuncts: &[Node], order: &Order, any_order: bool) -> Vec<Path> {
    // The index whose own order is the query's, if there is one.
    let leading = match &order.keys[..] {
        [] => Some(PRIMARY),
        [key] if key.descending == order.descending => Some(key.index.label),
        _ => None,
    };
    let mut paths: Vec<Path> = Vec::new();
    for (at, conjunct) in conjuncts.iter().enumerate() {
        let Some(mut path) = Path::covering(conjunct) else {
            continue;
        };
        if !matches!(conjunct, Node::Group { .. }) {
            path.serves = Some(at);
            path.in_order = any_order
                || leading == Some(path.labels[0])
                || (order.keys.is_empty() && path.point.is_some());
        }
        paths.push(path);
    }
    if !paths.iter().any(|path| path.in_order) && (leading.is_some() || paths.is_empty()) {
        let label = leading.unwrap_or(PRIMARY);
        paths.push(Path {
            in_order: leading.is_some(),
            ..Path::over(label, &Ranges::of(whole(&label)))
        });
    }
    paths
        .iter_mut()
        .filter(|path| path.in_order)
        .for_each(|path| path.arrange(order));
    paths
}

/// Where a variant that this program lacks would be, in each enum that is compared or sorted by. Only
/// the program that has it knows where it sorts.
fn unknown_variants(
    schema: &Schema,
    mut ranked: Vec<Label>,
    conjuncts: &[Node],
    order: &Order,
) -> Vec<Range> {
    ranked.sort_unstable();
    ranked.dedup();
    let sorted = order
        .keys
        .iter()
        .filter(|key| !key.variants.is_empty())
        .map(|key| key.index);
    let sorted = sorted.filter(|index| !ranked.contains(&index.label));
    let mut ranges = Vec::new();
    for index in ranked
        .iter()
        .filter_map(|label| schema.index(label))
        .chain(sorted)
    {
        let mut unknown =
            Ranges::of(whole(&index.label)).without(&Ranges::points(index.variant_entries()));
        // For sorting alone, a variant that the filter leaves out does not matter.
        for conjunct in conjuncts.iter().filter(|_| !ranked.contains(&index.label)) {
            match conjunct {
                Node::In(label, wanted) if *label == index.label => unknown = unknown.and(wanted),
                _ => {}
            }
        }
        ranges.extend(unknown.iter());
    }
    ranges
}

impl Path {
    fn over(label: Label, ranges: &Ranges) -> Self {
        let point = ranges.as_point().map(<[u8]>::to_vec);
        Self {
            labels: vec![label],
            ranges: ranges.iter().collect(),
            serves: None,
            in_order: false,
            point,
        }
    }

    /// A path that has every record which passes `node`, unless that would take the whole table.
    fn covering(node: &Node) -> Option<Self> {
        match node {
            Node::In(label, ranges) => Some(Self::over(*label, ranges)),
            Node::Has {
                label,
                entry,
                wanted,
            } => wanted.then(|| Self::over(*label, &Ranges::of((entry.clone(), past(entry))))),
            Node::Group { every: true, nodes } => nodes
                .iter()
                .filter_map(Self::covering)
                .min_by_key(|path| path.point.is_none()),
            Node::Group {
                every: false,
                nodes,
            } => {
                let mut union = Self {
                    labels: Vec::new(),
                    ranges: Vec::new(),
                    serves: None,
                    in_order: false,
                    point: None,
                };
                for node in nodes {
                    let path = Self::covering(node)?;
                    union.labels.extend(path.labels);
                    union.ranges.extend(path.ranges);
                }
                Some(union)
            }
        }
    }

    /// What comes before the id's bytes in the members of a path that is in the order of ids.
    fn id_prefix(&self) -> &[u8] {
        self.point
            .as_deref()
            .filter(|_| self.labels[0] != PRIMARY)
            .unwrap_or(&PRIMARY)
    }

    /// Puts the ranges in the query's order, which for an enum is not that of their bytes.
    fn arrange(&mut self, order: &Order) {
        if let Some(key) = order.keys.first().filter(|key| !key.variants.is_empty()) {
            let known = Ranges::points(key.variants.clone());
            let pieces = self.ranges.drain(..).map(Ranges::of);
            let pieces = pieces.flat_map(|range| [range.and(&known), range.without(&known)]);
            self.ranges = pieces
                .flat_map(|piece| piece.iter().collect::<Vec<_>>())
                .collect();
            self.ranges.sort_by_key(|(low, _)| key.rank(low));
        }
        if order.descending {
            self.ranges.reverse();
        }
    }
}
