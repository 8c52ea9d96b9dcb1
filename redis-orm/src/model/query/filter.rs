//! The conditions that field constants make.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};

use super::node::Node;
use super::order::{Sort, variant_entries};
use super::ranges::{Ranges, past, whole};
use crate::model::kind::{Comparable, Searchable};
use crate::model::schema::Index;
use crate::model::{Column, Model, limits};
use crate::value::{Arg, Collection, END, Indexed, Text, Values};
use crate::{Error, Result};

/// A condition on records of `M`, such as `User::AGE.ge(18).and(User::CITY.eq("Lyon"))`.
#[must_use = "pass it to `find`"]
pub struct Filter<M> {
    /// The condition and the number of values in it, or else the limit that it passed.
    inner: Result<(Node, usize)>,
    model: PhantomData<fn() -> M>,
}

impl<M> Filter<M> {
    fn new(inner: Result<(Node, usize)>) -> Self {
        let within_limits = |(node, values): (Node, usize)| {
            Error::check_size(values, limits::FILTER_VALUES, || {
                "a filter, in values,".to_owned()
            })?;
            Error::check_size(node.depth(), limits::FILTER_DEPTH, || {
                "a filter, in levels of nesting,".to_owned()
            })?;
            Ok((node, values))
        };
        Self {
            inner: inner.and_then(within_limits),
            model: PhantomData,
        }
    }

    fn of(node: Node) -> Self {
        Self::new(Ok((node, 1)))
    }

    /// The filter that every record passes: a start for conditions that are chosen at run time.
    pub fn all() -> Self {
        Self::new(Ok((Node::EVERYTHING, 0)))
    }

    /// Both conditions.
    pub fn and(self, other: Self) -> Self {
        self.join(other, true)
    }

    /// Either condition.
    pub fn or(self, other: Self) -> Self {
        self.join(other, false)
    }

    /// The opposite condition. `!filter` is the same.
    #[expect(
        clippy::should_implement_trait,
        reason = "it is implemented too, but the method needs no import"
    )]
    pub fn not(self) -> Self {
        Self::new(self.inner.map(|(node, values)| (node.negate(), values)))
    }

    fn join(self, other: Self, every: bool) -> Self {
        Self::new(self.inner.and_then(|(ours, values)| {
            other
                .inner
                .map(|(theirs, more)| (ours.join(theirs, every), values + more))
        }))
    }

    pub(super) fn into_node(self) -> Result<Node> {
        self.inner.map(|(node, _)| node)
    }
}

impl<M> std::ops::Not for Filter<M> {
    type Output = Self;

    fn not(self) -> Self {
        Self::not(self)
    }
}

impl<M> Clone for Filter<M> {
    fn clone(&self) -> Self {
        Self {
            inner: self.inner.clone(),
            model: PhantomData,
        }
    }
}

impl<M> fmt::Debug for Filter<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Filter").finish_non_exhaustive()
    }
}

/// Comparisons follow Rust's: `None` is less than any value, an enum's variants are in declaration
/// order, and NaN is neither less nor greater than anything.
impl<M: Model, T, K> Column<M, T, K> {
    fn index(self) -> &'static Index {
        let schema = M::__schema();
        &schema.indexes[schema.index_of[self.at]]
    }

    fn entry_with(self, write: impl FnOnce(&mut Values<'_>)) -> Vec<u8> {
        let mut entry = Vec::with_capacity(32);
        write(&mut Values::new(
            &mut entry,
            &self.index().label,
            self.codec.ignore_case,
        ));
        entry
    }

    fn entry(self, value: impl Arg<T>) -> Vec<u8> {
        let value = value.into_value();
        self.entry_with(|out| {
            self.codec
                .index
                .into_iter()
                .for_each(|write| write(&value, out))
        })
    }

    fn within(self, ranges: Ranges, values: usize) -> Filter<M> {
        Filter::new(Ok((Node::In(self.index().label, ranges), values)))
    }

    fn compare(self, low: Bound<Vec<u8>>, high: Bound<Vec<u8>>) -> Filter<M> {
        self.within(span(self.index(), low, high), 1)
    }

    /// The field equals `value`.
    pub fn eq(self, value: impl Arg<T>) -> Filter<M>
    where
        K: Comparable<T>,
    {
        self.any_of([value])
    }

    /// The field does not equal `value`.
    pub fn ne(self, value: impl Arg<T>) -> Filter<M>
    where
        K: Comparable<T>,
    {
        self.eq(value).not()
    }

    /// The field equals one of `values`.
    pub fn any_of(self, values: impl IntoIterator<Item: Arg<T>>) -> Filter<M>
    where
        K: Comparable<T>,
    {
        let values = values.into_iter().take(limits::FILTER_VALUES + 1);
        let entries: Vec<_> = values.map(|value| self.entry(value)).collect();
        let count = entries.len().max(1);
        self.within(Ranges::points(entries), count)
    }

    /// The field is less than `value`.
    pub fn lt(self, value: impl Arg<T>) -> Filter<M>
    where
        K: Comparable<T>,
    {
        self.compare(Bound::Unbounded, Bound::Excluded(self.entry(value)))
    }

    /// The field is at most `value`.
    pub fn le(self, value: impl Arg<T>) -> Filter<M>
    where
        K: Comparable<T>,
    {
        self.compare(Bound::Unbounded, Bound::Included(self.entry(value)))
    }

    /// The field is greater than `value`.
    pub fn gt(self, value: impl Arg<T>) -> Filter<M>
    where
        K: Comparable<T>,
    {
        self.compare(Bound::Excluded(self.entry(value)), Bound::Unbounded)
    }

    /// The field is at least `value`.
    pub fn ge(self, value: impl Arg<T>) -> Filter<M>
    where
        K: Comparable<T>,
    {
        self.compare(Bound::Included(self.entry(value)), Bound::Unbounded)
    }

    /// The field is at least `low` and at most `high`.
    pub fn between(self, low: impl Arg<T>, high: impl Arg<T>) -> Filter<M>
    where
        K: Comparable<T>,
    {
        self.compare(
            Bound::Included(self.entry(low)),
            Bound::Included(self.entry(high)),
        )
    }

    /// The field's text starts with `prefix`.
    pub fn starts_with(self, prefix: impl AsRef<str>) -> Filter<M>
    where
        K: Searchable,
        T: Text,
    {
        let mut low = self.entry_with(|out| _ = out.start().text_part(prefix.as_ref()));
        low.pop();
        // No UTF-8 holds this byte.
        let high = [&low[..], &[u8::MAX]].concat();
        self.within(Ranges::of((low, high)), 1)
    }

    /// The list has this element, or the map has this `(key, value)` pair.
    pub fn contains<A>(self, item: A) -> Filter<M>
    where
        K: Searchable,
        T: Collection<A>,
    {
        let entry = self.entry_with(|out| T::write_item(item, out));
        Filter::of(Node::Has {
            label: self.index().label,
            entry,
            wanted: true,
        })
    }

    /// Sorts by this field, least first.
    pub fn asc(self) -> Sort<M>
    where
        K: Comparable<T>,
    {
        Sort::new(self.index(), false)
    }

    /// Sorts by this field, greatest first.
    pub fn desc(self) -> Sort<M>
    where
        K: Comparable<T>,
    {
        Sort::new(self.index(), true)
    }
}

impl<M: Model, T, K> Column<M, Option<T>, K> {
    /// The field is `None`.
    pub fn is_none(self) -> Filter<M>
    where
        K: Searchable,
        Option<T>: Indexed,
    {
        let entry = self.entry_with(|out| out.start().none());
        match <Option<T>>::SHAPE.collection {
            Some(_) => Filter::of(Node::Has {
                label: self.index().label,
                entry,
                wanted: true,
            }),
            None => self.within(Ranges::points(vec![entry]), 1),
        }
    }

    /// The field is not `None`.
    pub fn is_some(self) -> Filter<M>
    where
        K: Searchable,
        Option<T>: Indexed,
    {
        self.is_none().not()
    }
}

/// The entries of an index that lie between two of them.
fn span(index: &Index, low: Bound<Vec<u8>>, high: Bound<Vec<u8>>) -> Ranges {
    let variants = variant_entries(index);
    if !variants.is_empty() {
        let rank = |entry: Vec<u8>| {
            variants
                .iter()
                .position(|variant| *variant == entry)
                .unwrap_or_default()
        };
        let ranks = (low.map(rank), high.map(rank));
        let inside = variants
            .iter()
            .enumerate()
            .filter(|(rank, _)| ranks.contains(rank));
        return Ranges::points(inside.map(|(_, entry)| entry.clone()).collect());
    }
    let nan = index.shape.and_then(|shape| match shape.encoding {
        "f32" => Some(&[u8::MAX; 4][..]),
        "f64" => Some(&[u8::MAX; 8]),
        _ => None,
    });
    let nan = nan.map(|bits| [&index.label[..], b"=", bits, &[END]].concat());
    let is_nan = |bound: &Bound<Vec<u8>>| matches!(bound, Bound::Included(entry) | Bound::Excluded(entry) if Some(entry) == nan.as_ref());
    if is_nan(&low) || is_nan(&high) {
        return Ranges::default();
    }
    let (first, last) = whole(&index.label);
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
