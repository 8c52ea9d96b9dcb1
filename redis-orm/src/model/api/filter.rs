//! The conditions that field constants make.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Bound;

use super::sort::Sort;
use crate::Result;
use crate::model::query::condition::Condition;
use crate::model::schema::column::Column;
use crate::model::schema::index::Index;
use crate::model::schema::kind::{Comparable, Searchable, Worded};
use crate::model::schema::limits;
use crate::model::schema::model::Model;
use crate::value::{Arg, Collection, Indexed, Prefixed, Values, words_of};

/// A condition on records of `M`, such as `User::AGE.ge(18).and(User::CITY.eq("Lyon"))`.
#[must_use = "pass it to `find`"]
pub struct Filter<M> {
    /// The condition, or else the limit that it passed.
    pub(in crate::model) condition: Result<Condition>,
    model: PhantomData<fn() -> M>,
}

impl<M> Filter<M> {
    pub(super) fn new(condition: Result<Condition>) -> Self {
        Self {
            condition,
            model: PhantomData,
        }
    }

    /// The filter that every record passes: a start for conditions that are chosen at run time.
    pub fn all() -> Self {
        Self::new(Ok(Condition::EVERYTHING))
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
        Self::new(self.condition.map(Condition::negate))
    }

    fn join(self, other: Self, every: bool) -> Self {
        Self::new(
            self.condition
                .and_then(|ours| ours.join(other.condition?, every)),
        )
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
        Self::new(self.condition.clone())
    }
}

impl<M> fmt::Debug for Filter<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Filter").finish_non_exhaustive()
    }
}

/// Comparisons follow Rust's, with an enum's variants in declaration order. But no range matches `None` or
/// NaN, so `not` of a range matches both. When sorting, `None` comes first and NaN last.
///
/// A range or a prefix of more than 8 KiB gives [`Error::TooLarge`](crate::Error::TooLarge).
impl<M: Model, T, K> Column<M, T, K> {
    pub(super) fn index(self) -> &'static Index {
        M::__schema().index_on(self.at)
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

    fn compare(self, low: Bound<Vec<u8>>, high: Bound<Vec<u8>>) -> Filter<M> {
        Filter::new(Condition::between(self.index(), low, high))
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
        let entries = values.map(|value| self.entry(value)).collect();
        Filter::new(Condition::any_of(self.index(), entries))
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
    pub fn starts_with<P>(self, prefix: P) -> Filter<M>
    where
        K: Searchable,
        T: Prefixed<P>,
    {
        let entry = self.entry_with(|out| _ = out.start().text_part(T::text(&prefix)));
        Filter::new(Condition::starts_with(self.index(), entry))
    }

    /// The field's text has every word of `text`, in any order, case and accents aside. Text with no words
    /// matches nothing.
    pub fn matches(self, text: impl AsRef<str>) -> Filter<M>
    where
        K: Worded,
    {
        self.has_words(text.as_ref(), false)
    }

    /// The same, but the last word of `text` may be unfinished: a search as one types.
    pub fn matches_prefix(self, text: impl AsRef<str>) -> Filter<M>
    where
        K: Worded,
    {
        self.has_words(text.as_ref(), true)
    }

    fn has_words(self, text: &str, is_unfinished: bool) -> Filter<M> {
        let entry = |word: &String| self.entry_with(|out| _ = out.start().text_part(word));
        let entries = words_of(text).iter().map(entry).collect();
        Filter::new(Condition::has_words(self.index(), entries, is_unfinished))
    }

    /// The list has this element, or the map has this `(key, value)` pair.
    pub fn contains<A>(self, item: A) -> Filter<M>
    where
        K: Searchable,
        T: Collection<A>,
    {
        let entry = self.entry_with(|out| T::write_item(item, out));
        Filter::new(Ok(Condition::has(self.index(), entry)))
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
        Filter::new(match <Option<T>>::SHAPE.collection {
            Some(_) => Ok(Condition::has(self.index(), entry)),
            None => Condition::any_of(self.index(), vec![entry]),
        })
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
