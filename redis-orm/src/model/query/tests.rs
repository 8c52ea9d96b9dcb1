//! The planner and the sets of ranges, with no server.

use std::collections::BTreeSet;

use super::order::Order;
use super::plan::Plan;
use super::ranges::Ranges;
use crate::model::schema::member::{id_of, whole};
use crate::model::schema::model::memo_of;
use crate::{Field, Filter, Model};

#[derive(Clone, Copy, Field)]
#[field(crate = crate)]
enum Size {
    Small,
    Medium,
    Large,
}

#[crate::model(crate = crate)]
struct Shirt {
    id: u8,
    size: Size,
    price: Option<u8>,
    tags: Vec<u16>,
}

const SIZES: [Size; 3] = [Size::Small, Size::Medium, Size::Large];

/// `sorts` has the name of each sort field, and whether it descends.
fn plan(filter: Filter<Shirt>, sorts: &[(&str, bool)]) -> Plan {
    let (schema, mut order) = (Shirt::__schema(), Order::default());
    for &(name, descending) in sorts {
        let index = schema.indexes.iter().find(|index| index.about.name == name);
        order.push(index.unwrap(), descending);
    }
    Plan::new(schema, filter.condition.unwrap(), Some(order), None)
}

/// Each path as its indexes' names, with `in order` and `exact` if it is so.
fn paths(filter: Filter<Shirt>, sorts: &[(&str, bool)]) -> Vec<String> {
    let plan = plan(filter, sorts);
    let describe = |path: &super::path::Path| {
        let names = path
            .labels
            .iter()
            .map(|label| Shirt::__schema().index_name(label));
        let traits = [
            (path.is_in_order(), "in order"),
            (plan.is_exact(path), "exact"),
        ];
        let traits = traits
            .into_iter()
            .filter(|(holds, _)| *holds)
            .map(|(_, word)| word.to_owned());
        Vec::from_iter(names.chain(traits)).join(", ")
    };
    plan.paths.iter().map(describe).collect()
}

#[test]
fn one_index_that_serves_the_filter_and_the_order_is_the_only_path() {
    assert_eq!(paths(Filter::all(), &[]), ["id, in order, exact"]);
    assert_eq!(
        paths(Shirt::PRICE.ge(5), &[("price", true)]),
        ["price, in order, exact"]
    );
    let both_ends = Shirt::PRICE.ge(5).and(Shirt::PRICE.lt(9));
    assert_eq!(
        paths(both_ends, &[("price", false)]),
        ["price, in order, exact"]
    );
}

#[test]
fn the_members_of_one_value_are_in_the_order_of_ids() {
    assert_eq!(paths(Shirt::PRICE.eq(5), &[]), ["price, in order, exact"]);
    assert_eq!(
        paths(Shirt::TAGS.contains(1), &[("id", true)]),
        ["tags, in order, exact"]
    );
    assert_eq!(
        paths(Shirt::PRICE.ge(5), &[]),
        ["price, exact", "id, in order"]
    );
}

#[test]
fn each_conjunct_is_a_path_beside_the_one_in_order() {
    let filter = Shirt::TAGS.contains(1).and(Shirt::ID.lt(9));
    assert_eq!(
        paths(filter, &[("price", false)]),
        ["tags", "id", "price, in order"]
    );
}

#[test]
fn an_or_is_a_path_only_if_an_index_narrows_every_side() {
    let either = Shirt::PRICE.eq(5).or(Shirt::TAGS.contains(1));
    assert_eq!(paths(either, &[]), ["price, tags", "id, in order"]);
    let unbounded = Shirt::PRICE.eq(5).or(!Shirt::TAGS.contains(1));
    assert_eq!(paths(unbounded, &[]), ["id, in order"]);
}

#[test]
fn two_sort_keys_go_through_the_index_of_the_first() {
    assert_eq!(
        paths(Filter::all(), &[("size", false), ("price", false)]),
        ["size, exact"]
    );
}

#[test]
fn unknown_variants_are_looked_for_only_where_their_place_matters() {
    let looks = |filter, sorts| !plan(filter, sorts).unknown_variants.is_empty();
    assert!(looks(Shirt::SIZE.ge(Size::Small), &[]));
    assert!(looks(!Shirt::SIZE.gt(Size::Large), &[]));
    assert!(looks(Shirt::SIZE.ne(Size::Small), &[("size", false)]));
    assert!(!looks(Shirt::SIZE.ne(Size::Small), &[]));
    assert!(!looks(Shirt::SIZE.any_of(SIZES), &[("size", false)]));
    assert!(!looks(Shirt::PRICE.ge(1), &[("price", false)]));
}

#[test]
fn a_path_in_order_goes_on_from_any_position_in_the_order_of_the_query() {
    let shirts = Vec::from_iter((0..24).map(|id| Shirt {
        id,
        size: SIZES[usize::from(id % 3)],
        price: id.checked_sub(4).map(|n| n % 5),
        tags: Vec::new(),
    }));
    let memos = Vec::from_iter(
        shirts
            .iter()
            .map(|shirt| (shirt.id.to_string(), memo_of(shirt, &shirt.id))),
    );
    let members = memos
        .iter()
        .flat_map(|(id, memo)| memo.members(id.as_bytes()).map(|member| member.concat()));
    let index = BTreeSet::from_iter(members);
    for sort in ["id", "size", "price"]
        .into_iter()
        .flat_map(|name| [(name, false), (name, true)])
    {
        let plan = plan(Filter::all(), &[sort]);
        let mut positions =
            Vec::from_iter(memos.iter().map(|(id, memo)| plan.order.position(memo, id)));
        positions.sort_by(|a, b| plan.order.compare(a, b));
        for (at, after) in positions.iter().enumerate() {
            let mut walked = Vec::new();
            for (low, high) in plan.paths[0].ranges(&plan.order, Some(after)) {
                let mut members = Vec::from_iter(index.range(low..high).cloned());
                if sort.1 {
                    members.reverse();
                }
                walked.extend(
                    members
                        .into_iter()
                        .map(|member| plan.paths[0].position(&plan.order, member)),
                );
            }
            assert_eq!(
                walked,
                positions[at + 1..],
                "{sort:?} after {}",
                id_of(&after.suffix)
            );
        }
    }
}

#[test]
fn sets_of_ranges_combine_as_sets_of_bytes_do() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut random = || {
        let pieces = (0..3).map(|_| Ranges::of((vec![rng.u8(..12)], vec![rng.u8(..12)])));
        pieces.fold(Ranges::default(), |all, piece| all.or(&piece))
    };
    for _ in 0..500 {
        let (a, b) = (random(), random());
        let (and, or, without) = (a.and(&b), a.or(&b), a.without(&b));
        for bytes in (0..13).flat_map(|byte| [vec![byte], vec![byte, 0]]) {
            let (in_a, in_b) = (a.contains(&bytes), b.contains(&bytes));
            let found = [&and, &or, &without].map(|ranges| ranges.contains(&bytes));
            assert_eq!(found, [in_a && in_b, in_a || in_b, in_a && !in_b]);
        }
        // Equal sets have equal ends, with no empty or touching ranges.
        assert_eq!(and.or(&without), a);
        assert!(or.ends().is_sorted_by(|low, high| low < high));
    }
}

#[test]
fn a_range_has_its_low_end_and_not_its_high_one() {
    let range = Ranges::of((vec![2], vec![4]));
    assert_eq!(
        [1, 2, 3, 4].map(|byte| range.contains(&[byte])),
        [false, true, true, false]
    );
    assert_eq!(Ranges::of((vec![4], vec![2])), Ranges::default());
}

#[test]
fn a_point_has_the_members_of_one_entry_and_of_no_longer_one() {
    let entry = b"label0=a\0".to_vec();
    let point = Ranges::points(vec![entry.clone(), entry.clone()]);
    assert_eq!(point.as_point(), Some(&entry[..]));
    assert!(point.contains(b"label0=a\0=7\0\x017"));
    assert!(!point.contains(b"label0=ab\0=7\0\x017"));
    assert_eq!(Ranges::of(whole(b"label0")).as_point(), None);
}
