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
    BadValue, Element, Field, Moment, Ordered,
    field::{display, parse},
    key_part::key_part_by_text,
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
    use ::chrono::{DateTime, Datelike, FixedOffset, NaiveDate, NaiveDateTime, Timelike, Utc};

    use super::*;
    use crate::value::field::utf8;

    /// Seconds and then nanoseconds, since a leap second has over a billion of those.
    macro_rules! instants {
        ($($type:ty, $encoding:literal, $to_utc:path, $decode:path;)*) => {$(
            field!($type, $encoding, |time| format_args!("{:?}", writable(time)?), $decode, [
                $to_utc(time).timestamp(),
                $to_utc(time).timestamp_subsec_nanos()
            ]);
        )*};
    }
    instants! {
        DateTime<Utc>, "chrono", DateTime::to_utc, parse;
        DateTime<FixedOffset>, "chrono", DateTime::to_utc, parse_zoned;
        NaiveDateTime, "chrono", NaiveDateTime::and_utc, parse;
    }
    field!(
        NaiveDate,
        "date",
        |date| date,
        parse,
        [date.year(), date.ordinal()]
    );

    key_part_by_text!(
        DateTime<Utc>,
        DateTime<FixedOffset> as |time: Self| time.to_utc().fixed_offset(),
        NaiveDateTime,
        NaiveDate
    );

    impl Moment for DateTime<Utc> {
        fn at(time: std::time::SystemTime) -> Self {
            time.into()
        }
    }

    /// Chrono allows a leap second anywhere in a minute, but only the last has a text of its own.
    fn writable<T: Timelike>(time: &T) -> Result<&T, BadValue> {
        if time.nanosecond() >= 1_000_000_000 && time.second() != 59 {
            return Err(BadValue::new(
                "a leap second that does not end its minute would read back as the next second",
            ));
        }
        Ok(time)
    }

    fn parse_zoned(text: &[u8]) -> Result<DateTime<FixedOffset>, BadValue> {
        parse(text).or_else(|error| parse_unusual(utf8(text)?).ok_or(error))
    }

    /// Reads what chrono writes and cannot parse: an offset with seconds, or a local date that is
    /// a day outside its range.
    fn parse_unusual(text: &str) -> Option<DateTime<FixedOffset>> {
        let (local, offset) = text.split_at(text.rfind(['+', '-'])?);
        let seconds = match offset.matches(':').count() {
            2 => offset.rsplit(':').next()?.parse::<u8>().ok()?.into(),
            _ => 0,
        };
        let minutes = offset.get(..6)?.parse::<FixedOffset>().ok()?;
        let sign = if offset.starts_with('-') { -1 } else { 1 };
        let offset = FixedOffset::east_opt(minutes.local_minus_utc() + sign * seconds)?;

        // The calendar repeats every 400 years, so the offset is applied in a year that is in range.
        let (year, rest) = local.split_at(local.get(1..)?.find('-')? + 1);
        let year: i32 = year.parse().ok()?;
        let stand_in = 2000 + year.rem_euclid(400);
        let local: NaiveDateTime = format!("{stand_in}{rest}").parse().ok()?;
        let utc = local.checked_sub_offset(offset)?;
        let utc = utc.with_year(year.checked_add(utc.year() - stand_in)?)?;
        Some(DateTime::from_naive_utc_and_offset(utc, offset))
    }
}

#[cfg(feature = "time")]
mod time {
    use ::time::format_description::well_known::{Iso8601, Rfc3339};
    use ::time::{Date, OffsetDateTime, UtcOffset};

    use super::*;
    use crate::value::field::utf8;

    key_part_by_text!(
        OffsetDateTime as |time: Self| time.checked_to_offset(UtcOffset::UTC).unwrap_or(time),
        Date
    );

    impl Moment for OffsetDateTime {
        fn at(time: std::time::SystemTime) -> Self {
            time.into()
        }
    }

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

    key_part_by_text!(Timestamp, Date, DateTime);

    impl Moment for Timestamp {
        fn at(time: std::time::SystemTime) -> Self {
            time.try_into().unwrap_or(Self::MAX)
        }
    }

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
