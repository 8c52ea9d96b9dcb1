//! The paths through an index on several fields, and when such an index would help.

use super::node::Node;
use super::order::Order;
use super::path::{Path, Sequence, Within};
use super::ranges::Ranges;
use crate::model::schema::index::Index;
use crate::model::schema::limits;
use crate::model::schema::member::{PRIMARY, whole};
use crate::model::schema::spec::Schema;
use crate::value::END;

/// The most walks that one query merges so as to keep its order.
const MOST_PARTS: usize = 64;

/// What the composite indexes offer a query.
#[derive(Default)]
pub(super) struct Offers {
    pub(super) paths: Vec<Path>,
    /// A conjunct with several values, for each of which a composite index has the query's order.
    pub(super) divisible: Option<usize>,
}

/// The conjunct on an index, and its position.
fn conjunct_on<'a>(conjuncts: &'a [Node], index: &Index) -> Option<(usize, &'a Ranges)> {
    conjuncts
        .iter()
        .enumerate()
        .find_map(|(at, node)| match node {
            Node::In(label, ranges) if *label == index.label => Some((at, ranges)),
            _ => None,
        })
}

impl Offers {
    /// Adds a path for each field of `composite` that the filter fixes all the fields before.
    /// With no `order`, any will do.
    pub(super) fn add(
        &mut self,
        schema: &Schema,
        composite: &Index,
        conjuncts: &[Node],
        order: Option<&Order>,
    ) {
        let parts = Vec::from_iter(composite.fields.iter().map(|&field| schema.index_on(field)));
        // A constraint has no entry for a record with a `None`.
        let may_be_none = |part: &&Index| {
            let none = [&part.label[..], &[END]].concat();
            part.shape.is_some_and(|shape| shape.optional)
                && conjunct_on(conjuncts, part).is_none_or(|(_, ranges)| ranges.contains(&none))
        };
        if composite.about.unique && parts.iter().any(may_be_none) {
            return;
        }
        let (mut prefixes, mut serves, mut divisible) =
            (vec![composite.label.to_vec()], Vec::new(), None);
        for (before, part) in parts
            .iter()
            .take_while(|part| part.label != PRIMARY)
            .enumerate()
        {
            let (own, everything) = (conjunct_on(conjuncts, part), Ranges::of(whole(&part.label)));
            let ranges = own.map_or(&everything, |(_, ranges)| ranges);
            serves.extend(own.map(|(at, _)| at));
            serves.sort_unstable();
            let mut sequence = order.map_or(Sequence::InOrder, |order| {
                sequence(order, &parts[before..], ranges)
            });
            if order.is_some() && sequence != Sequence::Unsorted && prefixes.len() > 1 {
                self.divisible = self
                    .divisible
                    .or(divisible.filter(|_| prefixes.len() <= MOST_PARTS));
                sequence = Sequence::Unsorted;
            }
            // Of the first field alone, its own index says as much.
            if before > 0 || (order.is_some() && sequence == Sequence::InOrder) {
                let within = Within {
                    prefixes: prefixes.clone(),
                    before,
                    fields: parts.len(),
                };
                self.paths.push(Path {
                    serves: serves.clone(),
                    sequence,
                    within: Some(within),
                    ..Path::over(composite.label, ranges)
                });
            }
            let points = ranges.as_points();
            let Some(points) =
                points.filter(|points| points.len() * prefixes.len() <= limits::FILTER_VALUES)
            else {
                return;
            };
            divisible = divisible.or(own.filter(|_| points.len() > 1).map(|(at, _)| at));
            let longer = prefixes.iter().flat_map(|prefix| {
                points
                    .iter()
                    .map(move |entry| [prefix, &entry[PRIMARY.len()..]].concat())
            });
            prefixes = longer.collect();
        }
    }
}

/// How much of `order` members have that are sorted by the fields of `rest`, the first within `ranges`.
fn sequence(order: &Order, rest: &[&Index], ranges: &Ranges) -> Sequence {
    let Some((first, later)) = order.keys.split_first() else {
        return match rest.len() == 1 && ranges.as_point().is_some() {
            true => Sequence::InOrder,
            false => Sequence::Unsorted,
        };
    };
    let has_keys = order
        .keys
        .iter()
        .map(|key| key.index.label)
        .eq(rest.iter().map(|part| part.label));
    let has_one_direction = order
        .keys
        .iter()
        .all(|key| key.descending == order.descending);
    // An index holds variants by name, and only the ranges of the first key can be rearranged.
    if has_keys && has_one_direction && later.iter().all(|key| key.variants.is_empty()) {
        Sequence::InOrder
    } else if first.index.label == rest[0].label {
        Sequence::ByFirstKey
    } else {
        Sequence::Unsorted
    }
}

/// The fields of a composite index that would serve more of a query, if the model has none on them.
pub(super) fn advice(schema: &Schema, conjuncts: &[Node], order: &Order) -> Option<Vec<String>> {
    let (mut fixed, mut ranged) = (Vec::new(), None);
    for index in schema.indexes[1..]
        .iter()
        .filter(|index| order.keys.iter().all(|key| key.index.label != index.label))
    {
        match conjunct_on(conjuncts, index).map(|(_, ranges)| ranges.as_points()) {
            Some(Some(_)) if index.about.unique => return None,
            Some(Some(_)) => fixed.push(index),
            Some(None) => ranged = ranged.or(Some(index)),
            None => {}
        }
    }
    let sorted = order.keys.iter().map(|key| key.index);
    let parts = fixed
        .into_iter()
        .chain(sorted)
        .chain(ranged.filter(|_| order.keys.is_empty()));
    let fields = Vec::from_iter(parts.map(|index| index.about.name.clone()));
    let exists = |index: &Index| {
        index.fields.len() == fields.len()
            && index.about.fields.last() == fields.last()
            && fields
                .iter()
                .all(|field| index.about.fields.contains(field))
    };
    (fields.len() > 1 && !schema.composites().any(exists)).then_some(fields)
}
