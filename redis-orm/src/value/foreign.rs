//! The types of other crates, each behind the feature of its crate's name.

/// Makes a field of a type: the name of its encoding, how to write and read its text, and the
/// [`Ordered`](super::Ordered) values that it sorts as.
#[allow(unused_macros, reason = "every user is behind a feature")]
macro_rules! field {
    ($type:ty, $encoding:literal, |$value:ident| $text:expr, $decode:expr, [$($order:expr),+]) => {
        impl Field for $type {
            fn encode(&self, out: &mut Vec<u8>) -> Result<(), BadValue> {
                let $value = self;
                display($text, out)
            }

            fn decode(text: &[u8]) -> Result<Self, BadValue> {
                $decode(text)
            }
        }

        impl Ordered for $type {
            const ENCODING: &'static str = $encoding;

            fn write_ordered(&self, out: &mut Vec<u8>) {
                let $value = self;
                $($order.write_ordered(out);)+
            }
        }

        impl Element for $type {}
    };
}

#[allow(unused_imports, reason = "every user is behind a feature")]
use super::{
    BadValue, Element, Field, Ordered,
    field::{display, parse},
};

#[cfg(feature = "uuid")]
mod uuid {
    use ::uuid::Uuid;

    use super::*;
    use crate::value::key_part::{FromKeyPart, KeyPart, take_part};

    field!(Uuid, "uuid", |id| id, parse, [id.as_u128()]);

    impl KeyPart for Uuid {
        fn write_part(&self, out: &mut String) {
            out.push_str(self.hyphenated().encode_lower(&mut Uuid::encode_buffer()));
        }
    }

    impl FromKeyPart for Uuid {
        fn read_part(rest: &mut &str) -> Option<Self> {
            take_part(rest).parse().ok()
        }
    }
}

#[cfg(feature = "chrono")]
mod chrono {
    use ::chrono::{DateTime, Datelike, FixedOffset, NaiveDate, NaiveDateTime, Utc};

    use super::*;

    /// Seconds and then nanoseconds, since a leap second has over a billion of those.
    macro_rules! instants {
        ($($type:ty, $encoding:literal, $to_utc:path;)*) => {$(
            field!($type, $encoding, |time| format_args!("{time:?}"), parse, [
                $to_utc(time).timestamp(),
                $to_utc(time).timestamp_subsec_nanos()
            ]);
        )*};
    }
    instants! {
        DateTime<Utc>, "chrono", DateTime::to_utc;
        DateTime<FixedOffset>, "chrono", DateTime::to_utc;
        NaiveDateTime, "chrono", NaiveDateTime::and_utc;
    }
    field!(
        NaiveDate,
        "date",
        |date| date,
        parse,
        [date.year(), date.ordinal()]
    );
}

#[cfg(feature = "time")]
mod time {
    use ::time::format_description::well_known::{Iso8601, Rfc3339};
    use ::time::{Date, OffsetDateTime};

    use super::*;
    use crate::value::field::utf8;

    field!(
        OffsetDateTime,
        "time",
        |time| time.format(&Rfc3339).map_err(BadValue::new)?,
        |text| OffsetDateTime::parse(utf8(text)?, &Rfc3339).map_err(BadValue::new),
        [time.unix_timestamp_nanos()]
    );
    field!(
        Date,
        "date",
        |date| date.format(&Iso8601::DATE).map_err(BadValue::new)?,
        |text| Date::parse(utf8(text)?, &Iso8601::DATE).map_err(BadValue::new),
        [date.year(), date.ordinal()]
    );
}

#[cfg(feature = "jiff")]
mod jiff {
    use ::jiff::Timestamp;
    use ::jiff::civil::{Date, DateTime};

    use super::*;

    field!(
        Timestamp,
        "time",
        |time| time,
        parse,
        [time.as_nanosecond()]
    );
    field!(
        Date,
        "date",
        |date| date,
        parse,
        [date.year(), date.day_of_year()]
    );
    field!(
        DateTime,
        "civil",
        |time| time,
        parse,
        [time.duration_since(DateTime::ZERO).as_nanos()]
    );
}

#[cfg(feature = "rust_decimal")]
mod decimal {
    use rust_decimal::Decimal;

    use super::*;
    use crate::value::Number;
    use crate::value::field::utf8;

    /// The whole part, and the fraction at the largest scale: 1.5 and 1.50 give the same pair.
    fn split(decimal: &Decimal) -> (i128, i128) {
        let unit = 10_i128.pow(decimal.scale());
        let padding = 10_i128.pow(Decimal::MAX_SCALE - decimal.scale());
        (
            decimal.mantissa() / unit,
            decimal.mantissa() % unit * padding,
        )
    }

    field!(
        Decimal,
        "decimal",
        |decimal| decimal,
        |text| Decimal::from_str_exact(utf8(text)?).map_err(BadValue::new),
        [split(decimal).0, split(decimal).1]
    );

    /// A sum that would have to be rounded counts as an overflow.
    impl Number for Decimal {
        fn plus(&self, amount: &Self) -> Option<Self> {
            let sum = self.checked_add(*amount)?;
            let [a, b, c] = [self, amount, &sum].map(split);
            ((a.1 + b.1 - c.1) % 10_i128.pow(Decimal::MAX_SCALE) == 0).then_some(sum)
        }

        fn minus(&self, amount: &Self) -> Option<Self> {
            self.plus(&-amount)
        }
    }
}
