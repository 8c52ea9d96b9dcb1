//! Values: their text in a record, their bytes in an index, their part of a key.

mod arg;
mod collection;
mod field;
mod foreign;
mod id;
mod indexed;
mod key_part;
mod number;
mod sum;
mod text;
mod time;
mod untyped;
mod words;

#[cfg(test)]
mod tests;

pub use arg::{Arg, IdArg};
pub use collection::{Collection, Element};
pub use field::{BadValue, Field, Stored};
pub use id::{Id, Identifier};
pub use indexed::{Indexed, Ordered, Scalar};
pub use key_part::{FromKeyPart, KeyPart};
pub use number::{Addable, Number};
pub use text::{Prefixed, Text};
pub use time::Moment;

pub(crate) use id::parse_ulid;
pub(crate) use indexed::{END, INDEXED_PREFIX, SEPARATOR, Shape, Values};
pub(crate) use key_part::{parse_key, to_key};
pub(crate) use sum::IntegerSum;
pub(crate) use untyped::indexed_value;
pub(crate) use words::words_of;

pub(crate) mod prelude {
    pub use super::{Field, Id};
}

/// What the derives' output calls.
pub(crate) mod private {
    pub use super::field::unknown_variant;
    pub use super::key_part::{bad_key, skip_literal};
    pub use redis::{RedisWrite, ToRedisArgs, ToSingleRedisArg};
}
