//! The types of ids, and the id that is generated for a model with none of its own.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::str::FromStr;
use std::time::SystemTime;

use parking_lot::Mutex;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use ulid::{ULID_LEN, Ulid};

use super::field::parse;
use super::key_part::take_part;
use super::{BadValue, Element, Field, FromKeyPart, KeyPart, Ordered, Values};

/// A type that can be a model's id: one that is both [`Ordered`] and a key part, or a tuple of
/// up to four of them.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an id",
    label = "not an id type",
    note = "an id is a string, an integer, a date or time, a `Uuid`, an `Id`, a `Ref`, or an enum or newtype that derives `Field` and `Clone`",
    note = "an id cannot be optional: remove the `Option`, or remove the field to have ids generated"
)]
pub trait Identifier: FromKeyPart + Clone + Send + Sync + 'static {
    /// The encoding of each part.
    #[doc(hidden)]
    const ENCODINGS: &'static [&'static str];

    /// Writes the bytes by which ids sort.
    #[doc(hidden)]
    fn write_rank(&self, out: &mut Values<'_>);
}

#[diagnostic::do_not_recommend]
impl<T: FromKeyPart + Ordered + Clone + Send + Sync + 'static> Identifier for T {
    const ENCODINGS: &'static [&'static str] = &[T::ENCODING];

    fn write_rank(&self, out: &mut Values<'_>) {
        out.part(self);
    }
}

/// No type implements it. With a second impl to rule out, rustc reports an optional id once, and as an id.
pub trait Unimplemented: FromKeyPart + Clone + Send + Sync + 'static {}

#[diagnostic::do_not_recommend]
impl<T> Identifier for Option<T>
where
    Self: Unimplemented,
{
    const ENCODINGS: &'static [&'static str] = &[];

    fn write_rank(&self, _: &mut Values<'_>) {}
}

macro_rules! tuples {
    ($(($($at:tt $part:ident),*))*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($part: Identifier + Ordered),*> Identifier for ($($part,)*) {
            const ENCODINGS: &'static [&'static str] = &[$($part::ENCODING),*];

            fn write_rank(&self, out: &mut Values<'_>) {
                $(out.part(&self.$at);)*
            }
        }
    )*};
}
tuples! {
    (0 A, 1 B)
    (0 A, 1 B, 2 C)
    (0 A, 1 B, 2 C, 3 D)
}

/// A generated id of a record of `M`: a ULID, which sorts by the time it was made.
///
/// Ids made by one process always increase. They are unique, but no secret.
///
/// ```
/// # struct Task;
/// use redis_orm::Id;
///
/// let (first, second) = (Id::<Task>::generate(), Id::generate());
/// assert!(first < second);
/// assert_eq!(first.to_string().parse(), Ok(first));
/// ```
pub struct Id<M>(Ulid, PhantomData<fn() -> M>);

impl<M> Id<M> {
    /// A new id.
    pub fn generate() -> Self {
        Self(next_ulid(), PhantomData)
    }

    /// When the id was made, to the millisecond.
    pub fn created_at(self) -> SystemTime {
        self.0.datetime()
    }
}

pub(crate) fn parse_ulid(text: &str) -> Option<Ulid> {
    // A first digit over 7 overflows 128 bits, and would be read as another id.
    Ulid::from_string(text).ok().filter(|_| text < "8")
}

fn next_ulid() -> Ulid {
    static LAST: Mutex<u128> = Mutex::new(0);
    let fresh = Ulid::generate().0;
    let mut last = LAST.lock();
    // Within a millisecond, or after the clock went back, take a random step from the last id.
    *last = if fresh > *last {
        fresh
    } else {
        *last + 1 + u128::from(fresh as u64)
    };
    Ulid(*last)
}

impl<M> Clone for Id<M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<M> Copy for Id<M> {}

impl<M> PartialEq for Id<M> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<M> Eq for Id<M> {}

impl<M> PartialOrd for Id<M> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<M> Ord for Id<M> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.cmp(&other.0)
    }
}

impl<M> Hash for Id<M> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl<M> fmt::Display for Id<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.0.array_to_str(&mut [0; ULID_LEN]))
    }
}

impl<M> fmt::Debug for Id<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Id({self})")
    }
}

impl<M> FromStr for Id<M> {
    type Err = BadValue;

    fn from_str(text: &str) -> Result<Self, BadValue> {
        let ulid = parse_ulid(text)
            .ok_or_else(|| BadValue::new("expected an id of 26 letters and digits"))?;
        Ok(Self(ulid, PhantomData))
    }
}

impl<M> Serialize for Id<M> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de, M> Deserialize<'de> for Id<M> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?
            .parse()
            .map_err(de::Error::custom)
    }
}

impl<M> Field for Id<M> {
    fn encode(&self, out: &mut Vec<u8>) -> Result<(), BadValue> {
        out.extend_from_slice(self.0.array_to_str(&mut [0; ULID_LEN]).as_bytes());
        Ok(())
    }

    fn decode(text: &[u8]) -> Result<Self, BadValue> {
        parse(text)
    }
}

impl<M> Ordered for Id<M> {
    const ENCODING: &'static str = "ulid";

    fn write_ordered(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.0.to_bytes());
    }
}

impl<M> Element for Id<M> {}

impl<M> KeyPart for Id<M> {
    fn write_part(&self, out: &mut String) {
        out.push_str(self.0.array_to_str(&mut [0; ULID_LEN]));
    }
}

impl<M> FromKeyPart for Id<M> {
    fn read_part(rest: &mut &str) -> Option<Self> {
        take_part(rest).parse().ok()
    }
}
