//! Telling whether a value reads back as it was written.
//!
//! Any serde type can be checked by the calls that it and its copy make to a serializer. That misses
//! two variants of an untagged enum that write the same text, which only `PartialEq` tells apart.
//! Generic code cannot ask whether a type has `PartialEq`, but a macro, which names the type, can:
//!
//! ```text
//! // In the macro. This is a constant expression of the type `Equality<#ty>`.
//! quote!(#krate::__private::equality!(#ty))
//!
//! // In the runtime, which the generated code hands it to.
//! equality.write_json(&mut out, &value)?;
//! ```
//!
//! Where the type is a generic parameter, use [`Equality::UNKNOWN`].

mod calls;
#[cfg(test)]
mod tests;

use std::fmt;
use std::marker::PhantomData;

use serde::de::DeserializeOwned;
use serde::{Serialize, ser};

pub(crate) use self::calls::lost_to_null;
use self::calls::{digest, outline};

/// The [`Equality`] of a concrete type, as a constant expression.
#[doc(hidden)]
#[macro_export]
macro_rules! __equality {
    ($type:ty) => {{
        #[allow(unused_imports)]
        use $crate::__private::NoEquality as _;
        $crate::__private::EqualityOf::<$type>::EQUALITY
    }};
}

/// The `==` of `T`, if it is known to have one.
pub struct Equality<T>(Option<fn(&T, &T) -> bool>);

/// Finds a type's [`Equality`]. Rust prefers an inherent constant whose bounds hold to a trait's.
#[derive(Debug)]
pub struct EqualityOf<T>(pub(crate) PhantomData<T>);

impl<T: PartialEq> EqualityOf<T> {
    /// The type's own `==`.
    pub const EQUALITY: Equality<T> = Equality(Some(T::eq));

    /// The same, for a type that is inferred and not named.
    pub fn equality(self) -> Equality<T> {
        Self::EQUALITY
    }
}

/// What [`EqualityOf`] gives for a type without `PartialEq`.
pub trait NoEquality<T>: Sized {
    /// No `==`.
    const EQUALITY: Equality<T> = Equality::UNKNOWN;

    /// The same, for a type that is inferred and not named.
    fn equality(self) -> Equality<T> {
        Self::EQUALITY
    }
}

impl<T> NoEquality<T> for EqualityOf<T> {}

/// How a value compares with the copy that was read back from its encoding.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Likeness {
    /// They are `==`, and serialize alike.
    Equal,
    /// They serialize alike, and there is no `==` to ask.
    Alike,
    Changed,
}

impl<T> Equality<T> {
    /// For a type that has no `PartialEq`, or that is not known to.
    pub const UNKNOWN: Self = Self(None);

    /// Whether `value == copy`. There is no answer for a value that holds a NaN, since that differs
    /// even from itself.
    fn equal(self, value: &T, copy: &T) -> Option<bool> {
        let equal = self.0?;
        match equal(value, copy) {
            true => Some(true),
            false => equal(value, value).then_some(false),
        }
    }
}

impl<T: Serialize + DeserializeOwned> Equality<T> {
    /// Compares a value with its copy. The serializer's calls count even beside `==`, which may look
    /// at no more than an id.
    pub(crate) fn compare(self, value: &T, copy: &T) -> Likeness {
        match self.equal(value, copy) {
            Some(false) => Likeness::Changed,
            _ if digest(value) != digest(copy) => Likeness::Changed,
            Some(true) => Likeness::Equal,
            None => Likeness::Alike,
        }
    }

    /// Appends `value` as JSON, and gives an error unless that reads back the same.
    pub(crate) fn write_json(self, out: &mut Vec<u8>, value: &T) -> serde_json::Result<()> {
        let start = out.len();
        serde_json::to_writer(&mut *out, value)?;
        let json = &out[start..];
        let fault = match serde_json::from_slice::<T>(json) {
            Err(error) => format!("its JSON would not read back: {error}"),
            Ok(copy) if outline(&copy) != outline(value) => CHANGED.to_owned(),
            Ok(copy) if self.equal(value, &copy) == Some(false) => format!(
                "{CHANGED}, by its own `PartialEq`; tag an enum whose variants look alike, \
                 or leave the fields that serde skips out of `PartialEq`"
            ),
            Ok(_) => return Ok(()),
        };
        Err(ser::Error::custom(lost_to_null(value).unwrap_or(fault)))
    }
}

const CHANGED: &str = "its JSON would read back changed";

impl<T> Clone for Equality<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Equality<T> {}

impl<T> fmt::Debug for Equality<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Equality").field(&self.0.is_some()).finish()
    }
}
