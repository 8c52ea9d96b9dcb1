//! Integers and floats.

use super::arg::{Decoy, NoValue};
use super::field::{display, parse};
use super::{BadValue, Element, Field, Ordered};
use crate::base::sealed::Seal;

/// A field that an update can `add` to and `sub` from. You may implement it for a type of your own.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a number",
    label = "`sum` and `avg` need an integer, a float, a decimal or a duration"
)]
pub trait Number: Field + Default {
    /// Whether its text and its bytes in an index are those of the built-in integers.
    #[doc(hidden)]
    const IS_INTEGER: bool = false;
    /// The sum, or `None` if the type cannot hold it.
    fn plus(&self, amount: &Self) -> Option<Self>;

    /// One step of a query's `sum`, in which a float may be infinite or NaN.
    #[doc(hidden)]
    fn accumulate(&self, term: &Self) -> Option<Self> {
        self.plus(term)
    }

    /// The difference, or `None` if the type cannot hold it.
    fn minus(&self, amount: &Self) -> Option<Self>;
}

/// A field that an `A` can be added to: a [`Number`] of that very type.
#[diagnostic::on_unimplemented(
    message = "this amount cannot be added to, or subtracted from, a `{Self}` field",
    label = "`add` and `sub` need a number, and an amount of the same type",
    note = "to change any other field, use `set` or `modify`"
)]
pub trait Addable<A>: Sized {
    #[doc(hidden)]
    const SEAL: Seal;

    #[doc(hidden)]
    fn step(&self, amount: &A, subtracts: bool) -> Option<Self>;
}

#[diagnostic::do_not_recommend]
impl<T: Number> Addable<T> for T {
    const SEAL: Seal = Seal;

    fn step(&self, amount: &T, subtracts: bool) -> Option<T> {
        if subtracts {
            self.minus(amount)
        } else {
            self.plus(amount)
        }
    }
}

#[doc(hidden)]
#[diagnostic::do_not_recommend]
impl<T: Decoy> Addable<NoValue> for T {
    const SEAL: Seal = Seal;

    fn step(&self, amount: &NoValue, _: bool) -> Option<T> {
        match *amount {}
    }
}

/// One form for every integer type, so that widening a field keeps its index: a byte for the
/// sign and the length, then the significant bytes.
fn write_integer(negative: bool, bits: u128, out: &mut Vec<u8>) {
    let magnitude = if negative { !bits } else { bits };
    let skipped = (magnitude.leading_zeros() / 8) as u8;
    let length = 16 - skipped;
    out.push(if negative {
        0x7f - length
    } else {
        0x80 + length
    });
    out.extend_from_slice(&bits.to_be_bytes()[skipped.into()..]);
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Field for $integer {
            fn encode(&self, out: &mut Vec<u8>) -> Result<(), BadValue> {
                out.extend_from_slice(itoa::Buffer::new().format(*self).as_bytes());
                Ok(())
            }

            fn decode(text: &[u8]) -> Result<Self, BadValue> {
                parse(text)
            }
        }

        impl Ordered for $integer {
            const ENCODING: &'static str = "int";

            fn write_ordered(&self, out: &mut Vec<u8>) {
                write_integer(*self < Self::default(), *self as u128, out);
            }
        }

        impl Number for $integer {
            const IS_INTEGER: bool = true;
            fn plus(&self, amount: &Self) -> Option<Self> {
                self.checked_add(*amount)
            }

            fn minus(&self, amount: &Self) -> Option<Self> {
                self.checked_sub(*amount)
            }
        }
    )*};
}
integers!(
    u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize
);

macro_rules! elements {
    ($($number:ty),*) => {$(impl Element for $number {})*};
}
// Not `u8`: a `Vec<u8>` is bytes, not a list.
elements!(
    u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize, f32, f64
);

macro_rules! floats {
    ($($float:ident: $bits:ty),*) => {$(
        impl Field for $float {
            fn encode(&self, out: &mut Vec<u8>) -> Result<(), BadValue> {
                // `Debug` is as exact as `Display`, and writes 1e300 with an exponent.
                display(format_args!("{self:?}"), out)
            }

            fn decode(text: &[u8]) -> Result<Self, BadValue> {
                parse(text)
            }
        }

        /// The two zeros are equal. Every NaN is equal to every other, and sorts last.
        impl Ordered for $float {
            const ENCODING: &'static str = stringify!($float);

            fn write_ordered(&self, out: &mut Vec<u8>) {
                let sign = !(<$bits>::MAX >> 1);
                let bits = if self.is_nan() {
                    <$bits>::MAX
                } else if *self < 0.0 {
                    !self.to_bits()
                } else {
                    self.to_bits() | sign
                };
                out.extend_from_slice(&bits.to_be_bytes());
            }
        }

        impl Number for $float {
            fn accumulate(&self, term: &Self) -> Option<Self> {
                Some(self + term)
            }
            fn plus(&self, amount: &Self) -> Option<Self> {
                Some(self + amount).filter(|sum| sum.is_finite())
            }

            fn minus(&self, amount: &Self) -> Option<Self> {
                self.plus(&-amount)
            }
        }
    )*};
}
floats!(f32: u32, f64: u64);
