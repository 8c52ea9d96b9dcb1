//! What a caller may pass where a field's value or an id is wanted.

use super::Ordered;
use crate::base::sealed::Seal;

/// An argument that stands for a `T`: the value, a reference to it, a `&str` for a `String`, or
/// any of these for an `Option` of it.
#[diagnostic::on_unimplemented(
    message = "expected a value for a `{T}` field, found `{Self}`",
    label = "not a `{T}`"
)]
pub trait Arg<T> {
    #[doc(hidden)]
    const SEAL: Seal;

    /// The value itself.
    fn into_value(self) -> T;
}

macro_rules! args {
    ($([$($generics:tt)*] $from:ty => $to:ty, |$arg:ident| $value:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Arg<$to> for $from {
            const SEAL: Seal = Seal;

            fn into_value(self) -> $to {
                let $arg = self;
                $value
            }
        }
    )*};
}
args! {
    [T] T => T, |value| value;
    [T: Clone] &T => T, |value| value.clone();
    [T] T => Option<T>, |value| Some(value);
    [T: Clone] &T => Option<T>, |value| Some(value.clone());
    [] &str => String, |text| text.into();
    [] &&str => String, |text| (*text).into();
    [] &str => Option<String>, |text| Some(text.into());
    [] &str => Box<str>, |text| text.into();
    [] &str => std::sync::Arc<str>, |text| text.into();
    [] &[u8] => Vec<u8>, |bytes| bytes.into();
}

/// An argument that stands for an id `I`: what [`Arg`] allows, or a tuple of such for an id of
/// several fields.
#[diagnostic::on_unimplemented(
    message = "this table's id is a `{I}`, not a `{Self}`",
    label = "not an id of this table",
    note = "to follow a `Ref`, use `reference.load(&table)`, or pass `reference.id()`"
)]
pub trait IdArg<I> {
    #[doc(hidden)]
    const SEAL: Seal;

    /// The id itself.
    fn into_id(self) -> I;
}

#[diagnostic::do_not_recommend]
impl<I: Ordered, A: Arg<I>> IdArg<I> for A {
    const SEAL: Seal = Seal;

    fn into_id(self) -> I {
        self.into_value()
    }
}

macro_rules! tuples {
    ($(($($at:tt $arg:ident $part:ident),*))*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($part, $arg: Arg<$part>),*> IdArg<($($part,)*)> for ($($arg,)*) {
            const SEAL: Seal = Seal;

            fn into_id(self) -> ($($part,)*) {
                ($(self.$at.into_value(),)*)
            }
        }

        #[diagnostic::do_not_recommend]
        impl<$($part, $arg: Arg<$part> + Clone),*> IdArg<($($part,)*)> for &($($arg,)*) {
            const SEAL: Seal = Seal;

            fn into_id(self) -> ($($part,)*) {
                ($(self.$at.clone().into_value(),)*)
            }
        }
    )*};
}
tuples! {
    (0 A P, 1 B Q)
    (0 A P, 1 B Q, 2 C R)
    (0 A P, 1 B Q, 2 C R, 3 D S)
}

/// No type has this trait, and no value this type. An impl that needs both gives rustc a second one to choose from.
/// With only one, it would infer an argument's type from a wrong field, and report that as a second error.
pub trait Decoy {}

/// See [`Decoy`].
#[derive(Debug)]
pub enum NoValue {}
