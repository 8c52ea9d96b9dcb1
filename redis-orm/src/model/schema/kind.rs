//! The kinds of [`Column`](crate::Column), and the traits that say what each allows.

use crate::base::sealed::Seal;
use crate::value::Scalar;

/// Stored, and not indexed.
#[derive(Debug)]
pub enum Unindexed {}
/// Indexed.
#[derive(Debug)]
pub enum Indexed {}
/// Indexed, and unique by itself.
#[derive(Debug)]
pub enum Unique {}
/// Indexed by its words.
#[derive(Debug)]
pub enum Words {}
/// The id.
#[derive(Debug)]
pub enum Id {}
/// One of the id's several fields.
#[derive(Debug)]
pub enum IdPart {}

/// A field that queries can use.
#[diagnostic::on_unimplemented(
    message = "this field is not indexed, so a query cannot filter or sort by it",
    label = "needs an indexed field",
    note = "take the field out of `exclude`, or add it to `index`; a `#[field(json)]` field is never indexed"
)]
pub trait Searchable {
    #[doc(hidden)]
    const SEAL: Seal;
}

/// A searchable field that holds one `T`, so that it can be compared and sorted by.
#[diagnostic::on_unimplemented(
    message = "this field is not indexed, so a query cannot filter or sort by it",
    label = "needs an indexed field",
    note = "take the field out of `exclude`, or add it to `index`; a `#[field(json)]` field is never indexed"
)]
pub trait Comparable<T> {
    #[doc(hidden)]
    const SEAL: Seal;
}

/// A field that can be searched by its words.
#[diagnostic::on_unimplemented(
    message = "the words of this field are not indexed, so `matches` cannot search it",
    label = "needs a field of words",
    note = "put `#[field(words)]` on the field"
)]
pub trait Worded {
    #[doc(hidden)]
    const SEAL: Seal;
}

/// A field whose value names at most one record.
#[diagnostic::on_unimplemented(
    message = "`get_by` needs a field that is unique",
    label = "not a unique field",
    note = "for a field of a composite constraint, use `find(a.eq(..).and(b.eq(..))).first()`",
    note = "for any other, use `find(..).first()`, or add the field to `unique`"
)]
pub trait Identifying {
    #[doc(hidden)]
    const SEAL: Seal;
}

/// A field that an update can change.
#[diagnostic::on_unimplemented(
    message = "a record's id cannot be changed",
    label = "this field is the id, or part of it",
    note = "create a record with the new id, and delete the old one"
)]
pub trait Changeable {
    #[doc(hidden)]
    const SEAL: Seal;
}

macro_rules! allow {
    ($ability:ident: $($kind:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl $ability for $kind {
            const SEAL: Seal = Seal;
        }
    )*};
}
allow!(Searchable: Indexed, Unique, Id, IdPart);
allow!(Identifying: Unique, Id);
allow!(Worded: Words);
allow!(Changeable: Unindexed, Indexed, Unique, Words);

impl<T: Scalar> Comparable<T> for Indexed {
    const SEAL: Seal = Seal;
}
#[diagnostic::do_not_recommend]
impl<T> Comparable<T> for Unique {
    const SEAL: Seal = Seal;
}
#[diagnostic::do_not_recommend]
impl<T> Comparable<T> for Id {
    const SEAL: Seal = Seal;
}
#[diagnostic::do_not_recommend]
impl<T> Comparable<T> for IdPart {
    const SEAL: Seal = Seal;
}
