//! The standard library's times and durations.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::field::{display, parse, utf8};
use super::key_part::key_part_by_text;
use super::{BadValue, Element, Field, Number, Ordered};

/// The first second of the year 10000, which RFC 3339 cannot write.
const END_OF_RFC_3339: u64 = 253_402_300_800;

/// Seconds, with nine decimals if there is a fraction.
impl Field for Duration {
    fn encode(&self, out: &mut Vec<u8>) -> Result<(), BadValue> {
        match self.subsec_nanos() {
            0 => self.as_secs().encode(out),
            nanos => display(format_args!("{}.{nanos:09}", self.as_secs()), out),
        }
    }

    fn decode(text: &[u8]) -> Result<Self, BadValue> {
        let text = utf8(text)?;
        let (seconds, fraction) = text.split_once('.').unwrap_or((text, ""));
        if fraction.len() > 9 || !fraction.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(BadValue::new("expected seconds with at most nine decimals"));
        }
        let nanos = parse(format!("{fraction:0<9}").as_bytes())?;
        Ok(Duration::new(parse(seconds.as_bytes())?, nanos))
    }
}

impl Ordered for Duration {
    const ENCODING: &'static str = "duration";

    fn write_ordered(&self, out: &mut Vec<u8>) {
        self.as_nanos().write_ordered(out);
    }
}

impl Number for Duration {
    fn plus(&self, amount: &Self) -> Option<Self> {
        self.checked_add(*amount)
    }

    fn minus(&self, amount: &Self) -> Option<Self> {
        self.checked_sub(*amount)
    }
}

impl Element for Duration {}

/// RFC 3339 from 1970 to 9999; outside those years, `+` or `-` and seconds from the epoch.
impl Field for SystemTime {
    fn encode(&self, out: &mut Vec<u8>) -> Result<(), BadValue> {
        let (sign, distance) = match self.duration_since(UNIX_EPOCH) {
            Ok(since) if since.as_secs() < END_OF_RFC_3339 => {
                return display(humantime::format_rfc3339(*self), out);
            }
            Ok(since) => (b'+', since),
            Err(before) => (b'-', before.duration()),
        };
        out.push(sign);
        distance.encode(out)
    }

    fn decode(text: &[u8]) -> Result<Self, BadValue> {
        let time = match text {
            [b'+', seconds @ ..] => UNIX_EPOCH.checked_add(Duration::decode(seconds)?),
            [b'-', seconds @ ..] => UNIX_EPOCH.checked_sub(Duration::decode(seconds)?),
            _ => Some(humantime::parse_rfc3339(utf8(text)?).map_err(BadValue::new)?),
        };
        time.ok_or_else(|| BadValue::new("the time is out of this system's range"))
    }
}

/// Nanoseconds from the epoch, as for every other type of instant.
impl Ordered for SystemTime {
    const ENCODING: &'static str = "time";

    fn write_ordered(&self, out: &mut Vec<u8>) {
        match self.duration_since(UNIX_EPOCH) {
            Ok(since) => since.write_ordered(out),
            Err(before) => (-before.duration().as_nanos().cast_signed()).write_ordered(out),
        }
    }
}

impl Element for SystemTime {}

key_part_by_text!(SystemTime, Duration);

/// A type that `#[field(created)]` and `#[field(updated)]` can set.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a point in time",
    label = "`created` and `updated` need one",
    note = "use `SystemTime`, chrono's `DateTime<Utc>`, time's `OffsetDateTime` or jiff's `Timestamp`, or an `Option` of one"
)]
pub trait Moment {
    /// The value for this time, which is the present.
    fn at(time: SystemTime) -> Self;
}

impl Moment for SystemTime {
    fn at(time: SystemTime) -> Self {
        time
    }
}

#[diagnostic::do_not_recommend]
impl<T: Moment> Moment for Option<T> {
    fn at(time: SystemTime) -> Self {
        Some(T::at(time))
    }
}
