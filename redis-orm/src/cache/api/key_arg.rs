//! What a caller may pass as a key.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;

use crate::KeyPart;

mod sealed {
    /// Gives the key that an argument stands for. A hit does not need it, and so copies nothing.
    pub trait ToKey<K> {
        fn to_key(&self) -> K;
    }

    /// An argument whose JSON is that of the `K` that it stands for.
    pub trait SameJson<K> {}
}
use sealed::{SameJson, ToKey};

/// An argument that stands for the key `K` of a [`Cache`](crate::Cache): the key, a reference to it,
/// a `&str` for a `String`, or a tuple of up to four of these.
#[diagnostic::on_unimplemented(
    message = "this cache's key is a `{K}`, not a `{Self}`",
    label = "not a key of this cache"
)]
pub trait KeyArg<K>: ToKey<K> + KeyPart + Send + Sync {}

#[diagnostic::do_not_recommend]
impl<K, A: ToKey<K> + KeyPart + Send + Sync> KeyArg<K> for A {}

impl<K: Clone> ToKey<K> for K {
    fn to_key(&self) -> K {
        self.clone()
    }
}

impl<K: Clone> ToKey<K> for &K {
    fn to_key(&self) -> K {
        K::clone(self)
    }
}

impl ToKey<String> for &str {
    fn to_key(&self) -> String {
        (*self).to_owned()
    }
}

/// Tuples with a borrowed part. Each is told from the others by where its first borrowed part is:
/// the parts before that are owned, and those after it are either.
macro_rules! tuples {
    ($([$($i:tt $owned:ident)*] $at:tt [$($j:tt $arg:ident $part:ident)*];)*) => {$(
        tuples!(@one [$($i $owned)*] $at [] &str => String [$($j $arg $part)*]);
        tuples!(@one [$($i $owned)*] $at [K: Clone] &K => K [$($j $arg $part)*]);
    )*};
    (@one [$($i:tt $owned:ident)*] $at:tt [$($generic:tt)*] $from:ty => $to:ty [$($j:tt $arg:ident $part:ident)*]) => {
        impl<$($owned: Clone,)* $($part, $arg: ToKey<$part>,)* $($generic)*>
            ToKey<($($owned,)* $to, $($part,)*)> for ($($owned,)* $from, $($arg,)*)
        {
            fn to_key(&self) -> ($($owned,)* $to, $($part,)*) {
                ($(self.$i.clone(),)* ToKey::<$to>::to_key(&self.$at), $(ToKey::<$part>::to_key(&self.$j),)*)
            }
        }
    };
}
tuples! {
    [] 0 [1 B Q];
    [0 P] 1 [];
    [] 0 [1 B Q 2 C R];
    [0 P] 1 [2 C R];
    [0 P 1 Q] 2 [];
    [] 0 [1 B Q 2 C R 3 D S];
    [0 P] 1 [2 C R 3 D S];
    [0 P 1 Q] 2 [3 D S];
    [0 P 1 Q 2 R] 3 [];
}

pub(super) fn key_of<K>(arg: &impl KeyArg<K>) -> K {
    ToKey::<K>::to_key(arg)
}

/// An argument that stands for the key `K` of a [`ValueCache`](crate::ValueCache): the key, a
/// reference to it, or its borrowed form, such as a `&str` for a `String`.
#[diagnostic::on_unimplemented(
    message = "this cache's key is a `{K}`, not a `{Self}`",
    label = "not a key of this cache"
)]
pub trait ValueKeyArg<K>: SameJson<K> + Serialize {}

#[diagnostic::do_not_recommend]
impl<K, A: SameJson<K> + Serialize> ValueKeyArg<K> for A {}

impl<K> SameJson<K> for K {}
impl<K> SameJson<K> for &K {}
impl SameJson<String> for &str {}
impl SameJson<PathBuf> for &Path {}
impl<T> SameJson<Vec<T>> for &[T] {}
impl<T: ?Sized> SameJson<Box<T>> for &T {}
impl<T: ?Sized> SameJson<Arc<T>> for &T {}
impl<T: ?Sized + ToOwned> SameJson<Cow<'_, T>> for &T {}
