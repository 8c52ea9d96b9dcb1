//! Strings, bytes, characters and booleans.

use super::arg::{Decoy, NoValue};
use super::field::{display, parse, utf8};
use super::{BadValue, Element, Field, Ordered};
use crate::base::sealed::Seal;

/// A field that holds text: it can be searched by prefix, and indexed without regard to case.
/// Implement it for a type of your own whose [`Ordered`] bytes are UTF-8 text.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not text",
    label = "`ignore_case` and `words` need a string"
)]
pub trait Text {}

#[diagnostic::do_not_recommend]
impl<T: Text> Text for Option<T> {}

/// A field that can start with a `P`: any [`Text`], with any string.
#[diagnostic::on_unimplemented(
    message = "`starts_with` cannot search a `{Self}` field with this argument",
    label = "`starts_with` needs a field of text, and a string",
    note = "for a number, use a range such as `between`"
)]
pub trait Prefixed<P> {
    #[doc(hidden)]
    const SEAL: Seal;

    #[doc(hidden)]
    fn text(prefix: &P) -> &str;
}

#[diagnostic::do_not_recommend]
impl<T: Text, P: AsRef<str>> Prefixed<P> for T {
    const SEAL: Seal = Seal;

    fn text(prefix: &P) -> &str {
        prefix.as_ref()
    }
}

#[doc(hidden)]
#[diagnostic::do_not_recommend]
impl<T: Decoy> Prefixed<NoValue> for T {
    const SEAL: Seal = Seal;

    fn text(prefix: &NoValue) -> &str {
        match *prefix {}
    }
}

macro_rules! strings {
    ($($string:ty),*) => {$(
        impl Field for $string {
            fn encode(&self, out: &mut Vec<u8>) -> Result<(), BadValue> {
                self.write_ordered(out);
                Ok(())
            }

            fn decode(text: &[u8]) -> Result<Self, BadValue> {
                utf8(text).map(Self::from)
            }
        }

        impl Ordered for $string {
            const ENCODING: &'static str = "text";

            fn write_ordered(&self, out: &mut Vec<u8>) {
                out.extend_from_slice(self.as_bytes());
            }
        }

        impl Element for $string {}
        impl Text for $string {}
    )*};
}
strings!(String, Box<str>, std::sync::Arc<str>);

impl Field for Vec<u8> {
    fn encode(&self, out: &mut Vec<u8>) -> Result<(), BadValue> {
        self.write_ordered(out);
        Ok(())
    }

    fn decode(text: &[u8]) -> Result<Self, BadValue> {
        Ok(text.to_vec())
    }
}

impl Ordered for Vec<u8> {
    const ENCODING: &'static str = "bytes";

    fn write_ordered(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(self);
    }
}

impl Field for char {
    fn encode(&self, out: &mut Vec<u8>) -> Result<(), BadValue> {
        display(self, out)
    }

    fn decode(text: &[u8]) -> Result<Self, BadValue> {
        parse(text)
    }
}

impl Ordered for char {
    const ENCODING: &'static str = "text";

    fn write_ordered(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(self.encode_utf8(&mut [0; 4]).as_bytes());
    }
}

impl Element for char {}

impl Field for bool {
    fn encode(&self, out: &mut Vec<u8>) -> Result<(), BadValue> {
        display(self, out)
    }

    fn decode(text: &[u8]) -> Result<Self, BadValue> {
        parse(text)
    }
}

impl Ordered for bool {
    const ENCODING: &'static str = "bool";

    fn write_ordered(&self, out: &mut Vec<u8>) {
        out.push(if *self { b't' } else { b'f' });
    }
}

impl Element for bool {}
