//! The text of a value in a record's hash.

use std::fmt::Display;
use std::str::FromStr;

use crate::base::sealed::Seal;

/// A type that a record can store, as readable text.
///
/// Derive it for a plain enum or a newtype. To store anything else, implement it, and implement
/// [`Ordered`](crate::Ordered) as well if the type is to be indexed. `decode` must give back
/// exactly the value that `encode` was given.
///
/// ```
/// use redis_orm::{BadValue, Field};
///
/// struct Point(i32, i32);
///
/// impl Field for Point {
///     fn encode(&self, out: &mut Vec<u8>) -> Result<(), BadValue> {
///         format!("{},{}", self.0, self.1).encode(out)
///     }
///
///     fn decode(text: &[u8]) -> Result<Self, BadValue> {
///         let text = String::decode(text)?;
///         let (x, y) = text.split_once(',').ok_or_else(|| BadValue::new("expected `x,y`"))?;
///         Ok(Point(i32::decode(x.as_bytes())?, i32::decode(y.as_bytes())?))
///     }
/// }
///
/// assert_eq!(Point::decode(b"3,-4").unwrap().1, -4);
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be stored in a field",
    label = "not a field type",
    note = "derive `Field` for a plain enum or a newtype, or implement it"
)]
pub trait Field: Sized {
    /// Appends the value's text.
    fn encode(&self, out: &mut Vec<u8>) -> Result<(), BadValue>;

    /// Reads the text that [`encode`](Self::encode) wrote.
    fn decode(text: &[u8]) -> Result<Self, BadValue>;
}

/// The type of a model's field: a [`Field`], or an `Option` of one, whose `None` is stored as
/// the absence of the field.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be stored in a model",
    label = "not a field type",
    note = "derive `Field` for a plain enum or a newtype; store any other serde type with `#[field(json)]`"
)]
pub trait Stored: Sized {
    #[doc(hidden)]
    const SEAL: Seal;

    /// The type without its `Option`.
    type Value: Field;

    #[doc(hidden)]
    fn into_present(self) -> Option<Self::Value>;

    /// Appends the text, and says whether there is a value at all.
    #[doc(hidden)]
    fn store(&self, out: &mut Vec<u8>) -> Result<bool, BadValue>;

    #[doc(hidden)]
    fn load(text: Option<&[u8]>) -> Result<Self, BadValue>;
}

#[diagnostic::do_not_recommend]
impl<T: Field> Stored for T {
    const SEAL: Seal = Seal;
    type Value = T;

    fn into_present(self) -> Option<T> {
        Some(self)
    }

    fn store(&self, out: &mut Vec<u8>) -> Result<bool, BadValue> {
        self.encode(out).map(|()| true)
    }

    fn load(text: Option<&[u8]>) -> Result<Self, BadValue> {
        T::decode(text.ok_or_else(BadValue::missing)?)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Field> Stored for Option<T> {
    const SEAL: Seal = Seal;
    type Value = T;

    fn into_present(self) -> Self {
        self
    }

    fn store(&self, out: &mut Vec<u8>) -> Result<bool, BadValue> {
        self.as_ref().map_or(Ok(false), |value| value.store(out))
    }

    fn load(text: Option<&[u8]>) -> Result<Self, BadValue> {
        text.map(T::decode).transpose()
    }
}

/// Why a value could not be written as text, or read from it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct BadValue(String);

impl BadValue {
    /// An error with this reason.
    pub fn new(reason: impl Display) -> Self {
        Self(reason.to_string())
    }

    pub(crate) fn missing() -> Self {
        Self::new("it is not stored; a field added later needs `Option` or `#[field(default)]`")
    }
}

/// The error of a derived enum whose stored text names none of its variants.
pub fn unknown_variant(text: &[u8], variants: &[&str]) -> BadValue {
    let start = String::from_utf8_lossy(&text[..text.len().min(64)]);
    BadValue::new(format_args!(
        "{start:?} is not one of {}",
        variants.join(", ")
    ))
}

pub(super) fn utf8(text: &[u8]) -> Result<&str, BadValue> {
    str::from_utf8(text).map_err(BadValue::new)
}

pub(super) fn parse<T: FromStr<Err: Display>>(text: &[u8]) -> Result<T, BadValue> {
    utf8(text)?.parse().map_err(BadValue::new)
}

pub(super) fn display(value: impl Display, out: &mut Vec<u8>) -> Result<(), BadValue> {
    use std::io::Write;
    write!(out, "{value}").map_err(BadValue::new)
}
