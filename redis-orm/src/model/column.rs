//! Field constants such as `User::AGE`, and what each kind of field allows.

use std::fmt;
use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::schema::FieldSpec;
use crate::value::{BadValue, Indexed, Scalar, Shape, Stored, Text, Values};

/// The field of `M` that holds a `T`. [`#[model]`](macro@crate::model) makes a constant of this type
/// for each field, such as `User::AGE`; `K` is one of the types in [`kind`].
pub struct Column<M, T, K> {
    pub(super) at: usize,
    pub(super) name: &'static str,
    pub(super) codec: Codec<T>,
    pub(super) place: fn(&mut M) -> &mut T,
    kind: PhantomData<K>,
}

impl<M, T, K> Column<M, T, K> {
    #[doc(hidden)]
    pub const fn new(
        at: usize,
        name: &'static str,
        codec: Codec<T>,
        place: fn(&mut M) -> &mut T,
    ) -> Self {
        Self {
            at,
            name,
            codec,
            place,
            kind: PhantomData,
        }
    }

    #[doc(hidden)]
    pub fn spec(self) -> FieldSpec {
        let Codec {
            shape,
            ignore_case,
            default,
            ..
        } = self.codec;
        FieldSpec {
            name: self.name,
            shape,
            ignore_case,
            defaulted: default.is_some(),
        }
    }

    /// The name that the field is stored under.
    pub const fn name(self) -> &'static str {
        self.name
    }
}

impl<M, T, K> Clone for Column<M, T, K> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<M, T, K> Copy for Column<M, T, K> {}

impl<M, T, K> fmt::Debug for Column<M, T, K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Column").field(&self.name).finish()
    }
}

/// The kinds of [`Column`], and the traits that say what each allows.
pub mod kind {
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
    pub trait Searchable {}

    /// A searchable field that holds one `T`, so that it can be compared and sorted by.
    #[diagnostic::on_unimplemented(
        message = "this field is not indexed, so a query cannot filter or sort by it",
        label = "needs an indexed field",
        note = "take the field out of `exclude`, or add it to `index`; a `#[field(json)]` field is never indexed"
    )]
    pub trait Comparable<T> {}

    /// A field whose value names at most one record.
    #[diagnostic::on_unimplemented(
        message = "`get_by` needs a field that is unique",
        label = "not a unique field",
        note = "for a field of a composite constraint, use `find(a.eq(..).and(b.eq(..))).first()`",
        note = "for any other, use `find(..).first()`, or add the field to `unique`"
    )]
    pub trait Identifying {}

    /// A field that an update can change.
    #[diagnostic::on_unimplemented(
        message = "a record's id cannot be changed",
        label = "this field is the id, or part of it",
        note = "create a record with the new id, and delete the old one"
    )]
    pub trait Changeable {}

    macro_rules! allow {
        ($ability:ident: $($kind:ty),*) => {$(
            #[diagnostic::do_not_recommend]
            impl $ability for $kind {}
        )*};
    }
    allow!(Searchable: Indexed, Unique, Id, IdPart);
    allow!(Identifying: Unique, Id);
    allow!(Changeable: Unindexed, Indexed, Unique);

    impl<T: Scalar> Comparable<T> for Indexed {}
    #[diagnostic::do_not_recommend]
    impl<T> Comparable<T> for Unique {}
    #[diagnostic::do_not_recommend]
    impl<T> Comparable<T> for Id {}
    #[diagnostic::do_not_recommend]
    impl<T> Comparable<T> for IdPart {}
}

type Echo<T> = fn(&T) -> Option<Vec<u8>>;

/// How a field's type is stored and indexed. Its constructors are the only place where a model
/// needs anything of that type, so a wrong type is reported once.
#[derive(Debug)]
pub struct Codec<T> {
    pub(super) store: fn(&T, &mut Vec<u8>) -> Result<bool, BadValue>,
    pub(super) load: fn(Option<&[u8]>) -> Result<T, BadValue>,
    pub(super) index: Option<fn(&T, &mut Values<'_>)>,
    /// For a type whose equal values may have different texts: writes the text of this very value.
    pub(super) echo: Option<Echo<T>>,
    pub(super) default: Option<fn() -> T>,
    pub(super) ignore_case: bool,
    shape: Option<Shape>,
}

impl<T> Codec<T> {
    const fn with(
        store: fn(&T, &mut Vec<u8>) -> Result<bool, BadValue>,
        load: fn(Option<&[u8]>) -> Result<T, BadValue>,
    ) -> Self {
        Self {
            store,
            load,
            index: None,
            echo: None,
            default: None,
            ignore_case: false,
            shape: None,
        }
    }

    /// Gives an absent field its type's default.
    pub const fn or_default(self) -> Self
    where
        T: Default,
    {
        Self {
            default: Some(T::default),
            ..self
        }
    }

    /// Indexes text without regard to case.
    pub const fn ignoring_case(self) -> Self
    where
        T: Text,
    {
        Self {
            ignore_case: true,
            ..self
        }
    }
}

impl<T> Clone for Codec<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Codec<T> {}

/// A field that is not indexed.
pub const fn stored<T: Stored>() -> Codec<T> {
    Codec::with(T::store, T::load)
}

/// An indexed field.
pub const fn indexed<T: Indexed>() -> Codec<T> {
    Codec {
        index: Some(T::write_values),
        shape: Some(T::SHAPE),
        ..stored()
    }
}

/// A field of a unique constraint.
pub const fn scalar<T: Scalar>() -> Codec<T> {
    indexed()
}

/// A field that is stored as JSON.
pub const fn json<T: Serialize + DeserializeOwned>() -> Codec<T> {
    Codec {
        echo: Some(|value| serde_json::to_vec(value).ok()),
        ..Codec::with(store_json, load_json)
    }
}

fn store_json<T: Serialize + DeserializeOwned>(
    value: &T,
    out: &mut Vec<u8>,
) -> Result<bool, BadValue> {
    crate::base::fidelity::write_json(out, value).map_err(BadValue::new)?;
    Ok(true)
}

fn load_json<T: DeserializeOwned>(text: Option<&[u8]>) -> Result<T, BadValue> {
    match text {
        Some(text) => serde_json::from_slice(text).map_err(BadValue::new),
        None => serde_json::from_str("null").map_err(|_| BadValue::missing()),
    }
}
