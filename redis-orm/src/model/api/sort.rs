//! What `order_by` takes.

use std::fmt;
use std::marker::PhantomData;

use crate::base::sealed::Seal;
use crate::model::schema::index::Index;

/// A field and a direction, from `asc` or `desc` on a field constant.
#[must_use = "pass it to `order_by`"]
pub struct Sort<M> {
    pub(super) index: &'static Index,
    pub(super) descending: bool,
    model: PhantomData<fn() -> M>,
}

impl<M> Sort<M> {
    pub(super) fn new(index: &'static Index, descending: bool) -> Self {
        Self {
            index,
            descending,
            model: PhantomData,
        }
    }
}

impl<M> Clone for Sort<M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<M> Copy for Sort<M> {}

impl<M> fmt::Debug for Sort<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sort")
            .field("field", &self.index.about.name)
            .field("descending", &self.descending)
            .finish()
    }
}

/// What [`Query::order_by`](crate::Query::order_by) takes: a [`Sort`] of the query's own model.
#[diagnostic::on_unimplemented(
    message = "`order_by` needs a field of `{M}` and a direction",
    label = "not a `Sort<{M}>`",
    note = "call `.asc()` or `.desc()` on a field constant of `{M}`"
)]
pub trait SortArg<M> {
    #[doc(hidden)]
    const SEAL: Seal;

    /// The sort itself.
    fn into_sort(self) -> Sort<M>;
}

#[diagnostic::do_not_recommend]
impl<M> SortArg<M> for Sort<M> {
    const SEAL: Seal = Seal;

    fn into_sort(self) -> Self {
        self
    }
}
