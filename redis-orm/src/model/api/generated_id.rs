//! The constant `ID` of a model whose ids are generated.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Bound::{self, Excluded, Included, Unbounded};

use super::filter::Filter;
use super::sort::Sort;
use crate::model::query::condition::Condition;
use crate::model::schema::model::Model;
use crate::value::{Arg, Id};

/// The generated id of `M`, to sort, filter and select by. [`#[model]`](macro@crate::model) makes a constant
/// `ID` of this type if the struct has no id field. Ids sort by the time they were made.
pub struct GeneratedId<M>(PhantomData<fn() -> M>);

impl<M: Model> GeneratedId<M> {
    #[doc(hidden)]
    pub const NEW: Self = Self(PhantomData);

    fn within(self, low: Bound<Id<M>>, high: Bound<Id<M>>) -> Filter<M> {
        let text = |id: Id<M>| id.to_string();
        Filter::new(Condition::generated_id([(low.map(text), high.map(text))]))
    }

    /// The id is `id`.
    pub fn eq(self, id: impl Arg<Id<M>>) -> Filter<M> {
        self.any_of([id])
    }

    /// The id is not `id`.
    pub fn ne(self, id: impl Arg<Id<M>>) -> Filter<M> {
        self.eq(id).not()
    }

    /// The id is one of `ids`.
    pub fn any_of(self, ids: impl IntoIterator<Item: Arg<Id<M>>>) -> Filter<M> {
        let ids = ids
            .into_iter()
            .map(|id| Included(id.into_value().to_string()));
        Filter::new(Condition::generated_id(ids.map(|id| (id.clone(), id))))
    }

    /// The id is less than `id`.
    pub fn lt(self, id: impl Arg<Id<M>>) -> Filter<M> {
        self.within(Unbounded, Excluded(id.into_value()))
    }

    /// The id is at most `id`.
    pub fn le(self, id: impl Arg<Id<M>>) -> Filter<M> {
        self.within(Unbounded, Included(id.into_value()))
    }

    /// The id is greater than `id`.
    pub fn gt(self, id: impl Arg<Id<M>>) -> Filter<M> {
        self.within(Excluded(id.into_value()), Unbounded)
    }

    /// The id is at least `id`.
    pub fn ge(self, id: impl Arg<Id<M>>) -> Filter<M> {
        self.within(Included(id.into_value()), Unbounded)
    }

    /// The id is at least `low` and at most `high`.
    pub fn between(self, low: impl Arg<Id<M>>, high: impl Arg<Id<M>>) -> Filter<M> {
        self.within(Included(low.into_value()), Included(high.into_value()))
    }

    /// Sorts by id, oldest first.
    pub fn asc(self) -> Sort<M> {
        Sort::new(&M::__schema().indexes[0], false)
    }

    /// Sorts by id, newest first.
    pub fn desc(self) -> Sort<M> {
        Sort::new(&M::__schema().indexes[0], true)
    }
}

impl<M> Clone for GeneratedId<M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<M> Copy for GeneratedId<M> {}

impl<M> fmt::Debug for GeneratedId<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("GeneratedId")
    }
}
