//! Field constants such as `User::AGE`, and what each kind of field allows.

use std::fmt;
use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::index::FieldSpec;
use super::relation::{Referable, Reference, Relation, Rule};
use super::unknown_members::Reread;
use crate::base::fidelity::Equality;
use crate::value::{BadValue, Indexed, Scalar, Shape, Stored, Text, Values, words_of};

/// The field of `M` that holds a `T`. [`#[model]`](macro@crate::model) makes a constant of this type
/// for each field, such as `User::AGE`; `K` is one of the types in [`kind`](crate::model::kind).
pub struct Column<M, T, K> {
    pub(crate) at: usize,
    pub(crate) name: &'static str,
    pub(crate) codec: Codec<T>,
    pub(crate) place: fn(&mut M) -> &mut T,
    kind: PhantomData<fn() -> K>,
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
            json,
            relation,
            ..
        } = self.codec;
        FieldSpec {
            name: self.name,
            shape,
            ignore_case,
            defaulted: default.is_some(),
            relation,
            reread: json.map(|json| json.reread),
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

/// How a field's type is stored and indexed. Its constructors are the only place where a model
/// needs anything of that type, so a wrong type is reported once.
#[derive(Debug)]
pub struct Codec<T> {
    store: Store<T>,
    pub(crate) load: fn(Option<&[u8]>) -> Result<T, BadValue>,
    pub(crate) index: Option<fn(&T, &mut Values<'_>)>,
    pub(crate) json: Option<Json<T>>,
    equality: Equality<T>,
    pub(crate) default: Option<fn() -> T>,
    pub(crate) ignore_case: bool,
    shape: Option<Shape>,
    relation: Option<Relation>,
}

/// Appends a value's text, and says whether there is a value at all.
type Store<T> = fn(&T, &mut Vec<u8>, Equality<T>) -> Result<bool, BadValue>;

/// What a field needs besides if it is stored as JSON.
#[derive(Debug)]
pub(crate) struct Json<T> {
    /// The text of this very value, with no check that it reads back.
    pub(crate) text_of: fn(&T) -> Option<Vec<u8>>,
    reread: Reread,
}

impl<T> Clone for Json<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Json<T> {}

impl<T> Codec<T> {
    pub(super) fn store(&self, value: &T, out: &mut Vec<u8>) -> Result<bool, BadValue> {
        (self.store)(value, out, self.equality)
    }

    const fn with(store: Store<T>, load: fn(Option<&[u8]>) -> Result<T, BadValue>) -> Self {
        Self {
            store,
            load,
            index: None,
            json: None,
            equality: Equality::UNKNOWN,
            default: None,
            ignore_case: false,
            shape: None,
            relation: None,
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

    /// Keeps the record that the field refers to from going alone.
    pub const fn on_delete<M: Referable>(self, cascades: bool) -> Self
    where
        T: Reference<Target = M>,
    {
        let rule = if cascades {
            Rule::Cascade
        } else {
            Rule::Restrict
        };
        Self {
            relation: Some(Relation {
                target: M::__NAME,
                rule,
            }),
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
    Codec::with(|value, out, _| T::store(value, out), T::load)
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

/// A field whose words are indexed.
pub const fn words<T: Stored + Text>() -> Codec<T> {
    Codec {
        index: Some(|value, out| {
            let mut text = Vec::new();
            // A value that cannot be written is reported when its text is stored.
            _ = value.store(&mut text);
            let words =
                std::collections::BTreeSet::from_iter(words_of(&String::from_utf8_lossy(&text)));
            words
                .iter()
                .for_each(|word| _ = out.start().text_part(word));
        }),
        shape: Some(Shape::WORDS),
        ..stored()
    }
}

/// A field that is stored as JSON.
pub const fn json<T: Serialize + DeserializeOwned>(equality: Equality<T>) -> Codec<T> {
    Codec {
        json: Some(Json {
            text_of: |value| serde_json::to_vec(value).ok(),
            reread: |text| serde_json::to_vec(&serde_json::from_slice::<T>(text).ok()?).ok(),
        }),
        equality,
        ..Codec::with(store_json, load_json)
    }
}

fn store_json<T: Serialize + DeserializeOwned>(
    value: &T,
    out: &mut Vec<u8>,
    equality: Equality<T>,
) -> Result<bool, BadValue> {
    equality.write_json(out, value).map_err(BadValue::new)?;
    Ok(true)
}

fn load_json<T: DeserializeOwned>(text: Option<&[u8]>) -> Result<T, BadValue> {
    match text {
        Some(text) => serde_json::from_slice(text).map_err(BadValue::new),
        None => serde_json::from_str("null").map_err(|_| BadValue::missing()),
    }
}
