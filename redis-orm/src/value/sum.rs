//! Adding up integers of any type, with no overflow on the way.

use super::field::parse;
use super::indexed::unescape;
use super::{BadValue, Field};

/// A sum in two's complement, with more bits than any number of terms can fill.
#[derive(Debug, Default)]
pub(crate) struct IntegerSum {
    high: i128,
    low: u128,
}

impl IntegerSum {
    fn add(&mut self, negative: bool, bits: u128) {
        let (low, carry) = self.low.overflowing_add(bits);
        (self.low, self.high) = (low, self.high + i128::from(carry) - i128::from(negative));
    }

    /// Adds an integer, given its text.
    pub(crate) fn add_text(&mut self, text: &[u8]) -> Result<(), BadValue> {
        let negative = text.starts_with(b"-");
        let bits = if negative {
            parse::<i128>(text)?.cast_unsigned()
        } else {
            parse(text)?
        };
        self.add(negative, bits);
        Ok(())
    }

    /// Adds the integer whose part in an index starts these bytes, and says whether it was not `None`.
    pub(crate) fn add_indexed(&mut self, part: &[u8]) -> bool {
        let mut bytes = unescape(part);
        let Some(head) = bytes.next() else {
            return false;
        };
        let negative = head < 0x80;
        let sign = if negative { u128::MAX } else { 0 };
        self.add(
            negative,
            bytes.fold(sign, |bits, byte| bits << 8 | u128::from(byte)),
        );
        true
    }

    fn as_negative(&self) -> Option<i128> {
        Some(self.low.cast_signed()).filter(|sum| self.high == -1 && *sum < 0)
    }

    /// The sum, if the type can hold it.
    pub(crate) fn total<T: Field>(&self) -> Option<T> {
        let text = if self.high == 0 {
            self.low.to_string()
        } else {
            self.as_negative()?.to_string()
        };
        T::decode(text.as_bytes()).ok()
    }

    pub(crate) fn as_float(&self) -> f64 {
        self.as_negative().map_or(
            self.high as f64 * 2_f64.powi(128) + self.low as f64,
            |sum| sum as f64,
        )
    }
}
