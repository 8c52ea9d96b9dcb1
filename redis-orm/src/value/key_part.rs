//! Values as parts of keys.

use super::BadValue;
use crate::base::key::{escape_into, unescape};

/// A value that can be part of a key.
///
/// The text is escaped, and distinct values of a type give distinct text, so no value can reach
/// another's key. The parts of a tuple or of a `#[derive(Key)]` struct are joined with `:`. An
/// implementation of your own delegates to the parts it is made of.
///
/// ```
/// use redis_orm::KeyPart;
///
/// let mut key = String::new();
/// ("a:b", 7).write_part(&mut key);
/// assert_eq!(key, "a%3Ab:7");
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be part of a key",
    label = "not a key type",
    note = "keys are made of strings, integers, `bool`, `char`, `Uuid`, `Id`, tuples of these, and types that derive `Field` or `Key`"
)]
pub trait KeyPart {
    /// Appends the value's escaped text.
    fn write_part(&self, out: &mut String);
}

/// A [`KeyPart`] that can be read back from a key.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be read from a key",
    label = "not an owned key type",
    note = "keys are made of strings, integers, `bool`, `char`, `Uuid`, `Id`, tuples of these, and types that derive `Field` or `Key`"
)]
pub trait FromKeyPart: KeyPart + Sized {
    /// Reads a value from the start of `rest`, and leaves there what follows it.
    fn read_part(rest: &mut &str) -> Option<Self>;
}

pub(crate) fn to_key(value: &impl KeyPart) -> String {
    let mut key = String::new();
    value.write_part(&mut key);
    key
}

pub(crate) fn parse_key<T: FromKeyPart>(mut text: &str) -> Option<T> {
    T::read_part(&mut text).filter(|_| text.is_empty())
}

/// Takes the text up to the next character that a part always escapes.
pub(super) fn take_part<'a>(rest: &mut &'a str) -> &'a str {
    let (part, after) = rest.split_at(rest.find([':', '/', '{', '}']).unwrap_or(rest.len()));
    *rest = after;
    part
}

/// Takes `literal` from the start of `rest`, if it is there.
pub fn skip_literal(rest: &mut &str, literal: &str) -> Option<()> {
    *rest = rest.strip_prefix(literal)?;
    Some(())
}

/// The error of a derived key's `FromStr`.
pub fn bad_key(text: &str, template: &str) -> BadValue {
    BadValue::new(format_args!(
        "{text:?} is not a key of the form {template:?}"
    ))
}

#[diagnostic::do_not_recommend]
impl<T: KeyPart + ?Sized> KeyPart for &T {
    fn write_part(&self, out: &mut String) {
        (**self).write_part(out);
    }
}

impl KeyPart for str {
    fn write_part(&self, out: &mut String) {
        escape_into(out, self);
    }
}

macro_rules! strings {
    ($($string:ty),*) => {$(
        impl KeyPart for $string {
            fn write_part(&self, out: &mut String) {
                (**self).write_part(out);
            }
        }

        impl FromKeyPart for $string {
            fn read_part(rest: &mut &str) -> Option<Self> {
                String::from_utf8(Vec::read_part(rest)?).ok().map(Self::from)
            }
        }
    )*};
}
strings!(String, Box<str>, std::sync::Arc<str>);

impl KeyPart for Vec<u8> {
    fn write_part(&self, out: &mut String) {
        escape_into(out, self);
    }
}

impl FromKeyPart for Vec<u8> {
    fn read_part(rest: &mut &str) -> Option<Self> {
        Some(unescape(take_part(rest)))
    }
}

impl KeyPart for char {
    fn write_part(&self, out: &mut String) {
        self.encode_utf8(&mut [0; 4]).write_part(out);
    }
}

impl FromKeyPart for char {
    fn read_part(rest: &mut &str) -> Option<Self> {
        String::read_part(rest)?.parse().ok()
    }
}

/// Makes key parts of fields, by their text. Where equal values may have different texts, `as` names the
/// function that picks one of them.
macro_rules! key_part_by_text {
    ($($type:ty $(as $canonical:expr)?),*) => {$(
        impl $crate::KeyPart for $type {
            fn write_part(&self, out: &mut String) {
                let (value, mut text) = (*self, Vec::new());
                $(let value = $canonical(value);)?
                // A value that has no text is refused when its record is written.
                if $crate::Field::encode(&value, &mut text).is_err() {
                    text = format!("{value:?}?").into_bytes();
                }
                $crate::KeyPart::write_part(&text, out);
            }
        }

        impl $crate::FromKeyPart for $type {
            fn read_part(rest: &mut &str) -> Option<Self> {
                $crate::Field::decode(&<Vec<u8> as $crate::FromKeyPart>::read_part(rest)?).ok()
            }
        }
    )*};
}
pub(super) use key_part_by_text;

impl KeyPart for bool {
    fn write_part(&self, out: &mut String) {
        out.push_str(if *self { "true" } else { "false" });
    }
}

impl FromKeyPart for bool {
    fn read_part(rest: &mut &str) -> Option<Self> {
        take_part(rest).parse().ok()
    }
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl KeyPart for $integer {
            fn write_part(&self, out: &mut String) {
                out.push_str(itoa::Buffer::new().format(*self));
            }
        }

        impl FromKeyPart for $integer {
            fn read_part(rest: &mut &str) -> Option<Self> {
                take_part(rest).parse().ok()
            }
        }
    )*};
}
integers!(
    u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize
);

macro_rules! tuples {
    ($(($($at:tt $part:ident),*))*) => {$(
        impl<A: KeyPart, $($part: KeyPart),*> KeyPart for (A, $($part,)*) {
            fn write_part(&self, out: &mut String) {
                self.0.write_part(out);
                $(
                    out.push(':');
                    self.$at.write_part(out);
                )*
            }
        }

        impl<A: FromKeyPart, $($part: FromKeyPart),*> FromKeyPart for (A, $($part,)*) {
            fn read_part(rest: &mut &str) -> Option<Self> {
                Some((
                    A::read_part(rest)?,
                    $(skip_literal(rest, ":").and_then(|()| $part::read_part(rest))?,)*
                ))
            }
        }
    )*};
}
tuples! {
    ()
    (1 B)
    (1 B, 2 C)
    (1 B, 2 C, 3 D)
    (1 B, 2 C, 3 D, 4 E)
    (1 B, 2 C, 3 D, 4 E, 5 F)
}
