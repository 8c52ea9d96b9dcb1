//! The ways through the indexes that a query can take. The server picks one by their sizes.

use std::sync::Arc;

use super::composite::{Offers, advice};
use super::condition::Condition;
use super::node::Node;
use super::order::Order;
use super::path::{Path, Sequence};
use super::ranges::Ranges;
use crate::base::pack::Pack;
use crate::model::schema::member::{Label, PRIMARY, Range, successor, whole};
use crate::model::schema::spec::{Schema, VERSION};

/// About how many tests of a filter one script makes.
const TESTS: usize = 3000;
/// The most index members that one script looks at.
const MEMBERS: usize = 1000;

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
    /// The names of the fields to read, unless whole records are wanted.
    pub(super) selection: Option<Vec<&'static str>>,
    schema: &'static Schema,
    ranked: Vec<Label>,
    /// See [`parts`](Self::parts).
    divisible: Option<usize>,
}

impl Plan {
    /// With no `order`, the rows may come in any.
    pub(crate) fn new(
        schema: &'static Schema,
        condition: Condition,
        order: Option<Order>,
        selection: Option<Vec<&'static str>>,
    ) -> Self {
        let conjuncts = condition.node.into_parts(true);
        Self::draft(schema, conjuncts, condition.ranked, order, selection).with_paths(true)
    }

    fn draft(
        schema: &'static Schema,
        conjuncts: Vec<Node>,
        ranked: Vec<Label>,
        order: Option<Order>,
        selection: Option<Vec<&'static str>>,
    ) -> Self {
        let (any_order, mut order) = (order.is_none(), order.unwrap_or_default());
        // New ids and later times sort last, so going backwards leaves most writers behind.
        order.descending |= any_order;
        Self {
            unknown_variants: unknown_variants(schema, ranked.clone(), &conjuncts, &order),
            conjuncts,
            order,
            any_order,
            paths: Vec::new(),
            labels: Vec::new(),
            packed: Vec::new(),
            budget: 0,
            selection,
            schema,
            ranked,
            divisible: None,
        }
    }

    /// A draft of the same query with other conjuncts.
    fn redraft(&self, conjuncts: Vec<Node>) -> Self {
        let order = (!self.any_order).then(|| self.order.clone());
        Self::draft(
            self.schema,
            conjuncts,
            self.ranked.clone(),
            order,
            self.selection.clone(),
        )
    }

    /// Finds a path for each conjunct that an index can narrow, and one that is as well sorted as can be.
    fn with_paths(mut self, uses_composites: bool) -> Self {
        let mut paths = Vec::from_iter(self.conjuncts.iter().enumerate().filter_map(
            |(at, conjunct)| {
                let mut path = Path::covering(conjunct)?;
                if !matches!(conjunct, Node::Group { .. }) {
                    path.serves.push(at);
                    // A record may have several entries that start alike.
                    if path.point.is_some() || matches!(conjunct, Node::In(..)) {
                        path.sequence = self.sequence_of(&path);
                    }
                }
                Some(path)
            },
        ));
        let mut offers = Offers::default();
        for composite in self.schema.composites().filter(|_| uses_composites) {
            let order = Some(&self.order).filter(|_| !self.any_order);
            offers.add(self.schema, composite, &self.conjuncts, order);
        }
        for offer in offers.paths {
            if !paths.iter().any(|path| path.supersedes(&offer)) {
                paths.retain(|path| !offer.supersedes(path));
                paths.push(offer);
            }
        }
        let label = self
            .order
            .keys
            .first()
            .map_or(PRIMARY, |key| key.index.label);
        let best = self.sequence_of(&Path {
            labels: vec![label],
            ..Path::default()
        });
        if paths.iter().all(|path| path.sequence < best) {
            paths.push(Path {
                sequence: best,
                ..Path::over(label, &Ranges::of(whole(&label)))
            });
        }
        if !paths
            .iter()
            .any(|path| path.is_in_order() && self.is_exact(path))
        {
            self.divisible = offers.divisible;
        }
        paths.iter_mut().for_each(|path| path.arrange(&self.order));
        self.finish(paths)
    }

    /// How well sorted a path through one field's index is.
    fn sequence_of(&self, path: &Path) -> Sequence {
        match &self.order.keys[..] {
            _ if self.any_order => Sequence::InOrder,
            [] if path.labels[0] == PRIMARY || path.point.is_some() => Sequence::InOrder,
            [first, later @ ..] if first.index.label == path.labels[0] => {
                match later.is_empty() && first.descending == self.order.descending {
                    true => Sequence::InOrder,
                    false => Sequence::ByFirstKey,
                }
            }
            _ => Sequence::Unsorted,
        }
    }

    /// Takes the paths, and works out what the script is told.
    fn finish(mut self, paths: Vec<Path>) -> Self {
        let mut labels = self.filter_labels();
        // Each range takes a command of its own, so a script with many looks at fewer members.
        let ranges: usize = paths.iter().map(Path::width).sum();
        self.budget = (TESTS / labels.len().max(1))
            .min(100 * MEMBERS / ranges.max(1))
            .clamp(4, MEMBERS);
        let tests_generated_ids = self.schema.generates_ids() && labels.contains(&PRIMARY);
        labels.extend(self.order.keys.iter().map(|key| key.index.label));
        labels.extend(
            paths
                .iter()
                .filter(|path| path.within.is_some())
                .map(|path| path.labels[0]),
        );
        labels.retain(|label| *label != PRIMARY);
        labels.sort_unstable();
        labels.dedup();

        let mut packed = Pack::with_capacity(256);
        packed
            .text(&self.schema.signature)
            .texts(&labels)
            .list(self.conjuncts.len());
        self.conjuncts
            .iter()
            .for_each(|conjunct| conjunct.pack(&mut packed));
        match &self.selection {
            // With the version, a record whose selected fields are all `None` is told from one that is gone.
            Some(names) => packed.texts([&names[..], &[VERSION]].concat()),
            None => packed.texts(&self.schema.names),
        };
        let points = paths.iter().filter_map(Path::shared_entry);
        packed
            .flag(tests_generated_ids)
            .texts(Vec::from_iter(points));
        Self {
            paths,
            labels,
            packed: packed.0,
            ..self
        }
    }

    /// Plans that share out the matches. There are several if a composite index has the query's order for each
    /// value of an `any_of`, since merging those costs less than sorting them.
    pub(super) fn parts(self: &Arc<Self>) -> Vec<Arc<Self>> {
        let Some((at, Node::In(label, ranges))) =
            self.divisible.map(|at| (at, &self.conjuncts[at]))
        else {
            return vec![self.clone()];
        };
        let parts = ranges.iter().flat_map(|point| {
            let mut conjuncts = self.conjuncts.clone();
            conjuncts[at] = Node::In(*label, Ranges::of(point));
            Arc::new(self.redraft(conjuncts).with_paths(true)).parts()
        });
        parts.collect()
    }

    /// The same query by other paths, if `label` is that of a composite index.
    pub(super) fn without_composite(&self, label: &[u8]) -> Option<Self> {
        let is_composite = self.schema.composites().any(|index| index.label == label);
        is_composite.then(|| self.redraft(self.conjuncts.clone()).with_paths(false))
    }

    /// The plan that finds which of the records with these suffixes still match, in any order.
    pub(super) fn among<'a>(&self, suffixes: impl Iterator<Item = &'a [u8]>) -> Self {
        let members = suffixes.map(|suffix| [&PRIMARY, suffix].concat());
        let path = Path {
            labels: vec![PRIMARY],
            ranges: members
                .map(|member| (member.clone(), successor(&member)))
                .collect(),
            sequence: Sequence::InOrder,
            ..Path::default()
        };
        Self::draft(
            self.schema,
            self.conjuncts.clone(),
            Vec::new(),
            None,
            self.selection.clone(),
        )
        .finish(vec![path])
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
        self.conjuncts.len() == path.serves.len()
    }

    /// Whether the size of its only path is the number of matches.
    pub(super) fn counts_by_rank(&self) -> bool {
        matches!(&self.paths[..], [path] if path.is_in_order() && self.is_exact(path))
    }

    /// The members of an index that match, if the filter tests no other.
    pub(crate) fn ranges_in(&self, label: &Label) -> Option<Vec<Range>> {
        match &self.conjuncts[..] {
            [] => Some(vec![whole(label)]),
            [Node::In(own, ranges)] if own == label => Some(ranges.iter().collect()),
            _ => None,
        }
    }

    /// The fields of a composite index that the model lacks, and that would serve the query better.
    pub(crate) fn advice(&self) -> Option<Vec<String>> {
        advice(self.schema, &self.conjuncts, &self.order).filter(|_| !self.counts_by_rank())
    }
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
