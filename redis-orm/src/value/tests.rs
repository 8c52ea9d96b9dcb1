use std::cmp::Ordering;
use std::fmt::Debug;
use std::time::{Duration, UNIX_EPOCH};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::*;

fn pairs<S: Strategy + Clone>(values: S, check: impl Fn(&S::Value, &S::Value)) {
    let config = Config {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let pairs = (values.clone(), values);
    let outcome = TestRunner::new(config).run(&pairs, |(a, b)| {
        check(&a, &b);
        Ok(())
    });
    outcome.unwrap();
}

fn bytes(value: &impl Indexed) -> Vec<u8> {
    Values::collect(false, |out| value.write_values(out))
}

fn read_back<T: Stored + Debug>(value: &T) -> T {
    let mut text = Vec::new();
    let present = value.store(&mut text).unwrap();
    T::load(present.then_some(&text[..])).unwrap_or_else(|error| panic!("{value:?}: {error}"))
}

#[cfg(feature = "chrono")]
fn text_of(value: &impl Field) -> String {
    let mut text = Vec::new();
    value.encode(&mut text).unwrap();
    String::from_utf8(text).unwrap()
}

/// The text reads back as the value, and the index bytes sort as the values do, whatever follows.
fn exact<T: Indexed + PartialOrd + Debug>(values: impl Strategy<Value = T> + Clone) {
    pairs(values, |a, b| {
        assert_eq!(&read_back(a), a);

        let (x, y) = (bytes(a), bytes(b));
        assert!(!x.contains(&SEPARATOR));
        assert_eq!(Some(x.cmp(&y)), a.partial_cmp(b), "{a:?} and {b:?}");
        assert!(x == y || !x.starts_with(&y), "{b:?} is a prefix of {a:?}");
    });
}

fn any_width() -> impl Strategy<Value = i128> + Clone {
    (any::<i128>(), 0..128).prop_map(|(bits, shift)| bits >> shift)
}

/// [`exact`], for the values that a type does not refuse to write.
#[cfg(any(feature = "chrono", feature = "time"))]
fn exact_or_refused<T: Ordered + PartialOrd + Debug>(values: impl Strategy<Value = T> + Clone) {
    exact(values.prop_filter("it is accepted", |value| {
        value.encode(&mut Vec::new()).is_ok()
    }));
}

/// Numbers from `first` to `last`, with many at and near both ends and zero, where types break.
fn whole_range(first: i128, last: i128) -> impl Strategy<Value = i128> + Clone {
    let near = (
        prop::sample::select(vec![first, 0, last]),
        any_width(),
        0..128,
    );
    let near = near.prop_map(move |(anchor, distance, shift)| {
        anchor
            .saturating_add((distance >> shift) % (last - first))
            .clamp(first, last)
    });
    prop_oneof![first..=last, near]
}

/// Offsets from UTC in seconds: none, whole minutes, and any.
#[cfg(any(feature = "chrono", feature = "time"))]
fn offsets(most: i32) -> impl Strategy<Value = i32> + Clone {
    let minutes = (-most / 60..=most / 60).prop_map(|minutes| minutes * 60);
    prop_oneof![Just(0), minutes, -most..=most, -90..90]
}

const AWKWARD: &str = "[\\x00-\\x03%:/{}aA3é王]{0,4}";

#[test]
fn numbers_keep_their_value_and_order() {
    exact(any_width());
    exact(any::<u128>());
    exact(any::<i8>());
    exact(any::<Option<u8>>());
    exact(whole_range(i64::MIN.into(), i64::MAX.into()).prop_map(|number| number as i64));
    exact(whole_range(0, u64::MAX.into()).prop_map(|number| number as u64));
    exact(prop::sample::select(vec![
        i128::MIN,
        -257,
        -256,
        -1,
        0,
        255,
        256,
        i128::MAX,
    ]));
    exact(prop::num::f64::ANY.prop_filter("a number", |float| !float.is_nan()));
    exact(prop::num::f32::ANY.prop_filter("a number", |float| !float.is_nan()));
}

#[test]
fn text_keeps_its_value_and_order() {
    exact(AWKWARD);
    exact(prop::option::of(AWKWARD));
    exact(prop::collection::vec(prop_oneof![0_u8..5, 254_u8..], 0..4));
    exact(any::<char>());
    exact(any::<bool>());
}

#[test]
fn times_keep_their_value_and_order() {
    let nanos = prop_oneof![Just(0), Just(999_999_999), 0..1_000_000_000_u32];
    let durations = (whole_range(0, u64::MAX.into()), nanos.clone());
    exact(durations.prop_map(|(seconds, nanos)| Duration::new(seconds as u64, nanos)));
    let seconds = prop_oneof![
        whole_range(i64::MIN.into(), i64::MAX.into()),
        // These are the years that are written as RFC 3339, and a second on each side.
        whole_range(-1, 253_402_300_800),
    ];
    let times = (seconds, nanos).prop_filter_map("this system has it", |(seconds, nanos)| {
        let distance = Duration::from_secs(seconds.unsigned_abs() as u64);
        let second = match seconds {
            ..0 => UNIX_EPOCH.checked_sub(distance),
            _ => UNIX_EPOCH.checked_add(distance),
        };
        second?.checked_add(Duration::new(0, nanos))
    });
    exact(times);
}

#[test]
fn ids_keep_their_value_and_order() {
    let ids = any_width().prop_map(|bits| {
        let text = ulid::Ulid(bits as u128).to_string();
        text.parse::<Id<()>>().unwrap()
    });
    exact(ids.clone());
    pairs(ids, |a, _| assert_eq!(parse_key(&to_key(a)), Some(*a)));
}

#[test]
fn lists_and_maps_keep_their_value() {
    let text = prop::collection::vec(any::<char>(), 0..4).prop_map(String::from_iter);
    let lists = prop::collection::vec(text.clone(), 0..4);
    pairs(prop::collection::btree_map(text, lists, 0..4), |a, _| {
        assert_eq!(&read_back(a), a)
    });
    pairs(prop::collection::vec(prop::num::f64::ANY, 0..4), |a, _| {
        assert_eq!(format!("{:?}", read_back(a)), format!("{a:?}"))
    });
}

#[test]
fn a_widened_integer_keeps_its_bytes() {
    assert_eq!(bytes(&200_u8), bytes(&200_i128));
    assert_eq!(bytes(&-3_i8), bytes(&-3_i64));
}

#[test]
fn zeros_are_equal_and_nan_sorts_last() {
    assert_eq!(bytes(&0.0_f64), bytes(&-0.0_f64));
    assert_eq!(bytes(&f64::NAN), bytes(&-f64::NAN));
    assert_eq!(
        bytes(&f64::NAN).cmp(&bytes(&f64::INFINITY)),
        Ordering::Greater
    );
}

#[test]
fn case_folding_joins_every_case_of_a_letter() {
    let fold = |text: &str| Values::collect(true, |out| text.to_owned().write_values(out));
    assert_eq!(fold("Straße"), fold("STRASSE"));
    assert_eq!(fold("STRAẞE"), fold("strasse"));
    assert_eq!(fold("ΟΔΟΣ"), fold("οδος"));
    assert_ne!(fold("é"), fold("e"));
}

#[test]
fn distinct_keys_never_collide() {
    pairs((AWKWARD, AWKWARD, -1..2), |a, b| {
        let key = to_key(a);
        assert_eq!(key == to_key(b), a == b);
        assert_eq!(parse_key(&key).as_ref(), Some(a));
        assert!(!key.contains(['{', '}', '/', '\0']));
    });
}

#[test]
fn generated_ids_increase() {
    let ids: Vec<Id<()>> = (0..10_000).map(|_| Id::generate()).collect();
    assert!(ids.is_sorted_by(|a, b| a < b && bytes(a) < bytes(b)));
    assert!("8".repeat(26).parse::<Id<()>>().is_err());
}

#[cfg(feature = "uuid")]
#[test]
fn uuids_keep_their_value_and_order() {
    exact(any::<u128>().prop_map(uuid::Uuid::from_u128));
}

#[cfg(feature = "chrono")]
#[test]
fn chrono_times_keep_their_value_and_order() {
    use chrono::{DateTime, FixedOffset, Timelike, Utc};
    let [first, last] = [DateTime::<Utc>::MIN_UTC, DateTime::<Utc>::MAX_UTC].map(|t| t.timestamp());
    // Over a billion nanoseconds are a leap second, which chrono allows after any second.
    let nanos = prop_oneof![
        Just(0),
        0..1_000_000_000_u32,
        1_000_000_000..2_000_000_000_u32
    ];
    let times = (whole_range(first.into(), last.into()), nanos).prop_map(|(seconds, nanos)| {
        let second = DateTime::from_timestamp(seconds as i64, 0).unwrap();
        second.naive_utc().with_nanosecond(nanos).unwrap().and_utc()
    });
    let zoned = (times.clone(), offsets(86_399))
        .prop_map(|(time, offset)| time.with_timezone(&FixedOffset::east_opt(offset).unwrap()));
    exact_or_refused(times.clone());
    exact_or_refused(zoned.clone());
    pairs(zoned, |a, _| match a.encode(&mut Vec::new()) {
        Ok(()) => assert_eq!(read_back(a).offset(), a.offset()),
        Err(_) => assert!(a.nanosecond() >= 1_000_000_000 && a.second() != 59),
    });
    exact_or_refused(times.clone().prop_map(|time| time.naive_utc()));
    exact(times.prop_map(|time| time.date_naive()));
}

/// Format 1 holds each of these as its `Debug` text, whether or not chrono can parse that.
#[cfg(feature = "chrono")]
#[test]
fn stored_chrono_times_open() {
    use chrono::{DateTime, FixedOffset, Timelike, Utc};
    let monrovia = FixedOffset::west_opt(44 * 60 + 30).unwrap();
    let leap = |second| {
        let time = DateTime::from_timestamp(second, 0).unwrap();
        time.with_nanosecond(1_500_000_000).unwrap()
    };
    let east = FixedOffset::east_opt(3600).unwrap();
    for (text, time) in [
        (
            "1969-12-31T23:15:30-00:44:30",
            DateTime::UNIX_EPOCH.with_timezone(&monrovia),
        ),
        (
            "1970-01-01T00:59:60.500+01:00",
            leap(-1).with_timezone(&east),
        ),
        (
            "+262143-01-01T00:59:59.999999999+01:00",
            DateTime::<Utc>::MAX_UTC.with_timezone(&east),
        ),
    ] {
        assert_eq!(format!("{time:?}"), text);
        assert_eq!(text_of(&time), text);
        let read = DateTime::<FixedOffset>::decode(text.as_bytes()).unwrap();
        assert_eq!((read, read.offset()), (time, time.offset()));
    }
    // A leap second in the middle of a minute was stored as the second after it.
    let misplaced = format!("{:?}", leap(0).with_timezone(&monrovia));
    let read = DateTime::<FixedOffset>::decode(misplaced.as_bytes()).unwrap();
    assert_eq!(read.timestamp_millis(), 1500);
}

#[cfg(feature = "time")]
#[test]
fn time_crate_times_keep_their_value_and_order() {
    use ::time::{Duration, PrimitiveDateTime, UtcOffset};
    let span = PrimitiveDateTime::MAX - PrimitiveDateTime::MIN;
    let civil = (
        whole_range(0, span.whole_seconds().into()),
        0..1_000_000_000,
    )
        .prop_map(|(seconds, nanos)| PrimitiveDateTime::MIN + Duration::new(seconds as i64, nanos));
    let zoned = (civil.clone(), offsets(93_599)).prop_map(|(time, offset)| {
        time.assume_offset(UtcOffset::from_whole_seconds(offset).unwrap())
    });
    exact_or_refused(zoned);
    exact_or_refused(civil.prop_map(|time| time.date()));
}

#[cfg(feature = "jiff")]
#[test]
fn jiff_times_keep_their_value_and_order() {
    use jiff::civil::DateTime;
    use jiff::{SignedDuration, Timestamp};
    let [first, last] = [Timestamp::MIN, Timestamp::MAX].map(Timestamp::as_nanosecond);
    exact(whole_range(first, last).prop_map(|nanos| Timestamp::from_nanosecond(nanos).unwrap()));
    let [first, last] =
        [DateTime::MIN, DateTime::MAX].map(|end| end.duration_since(DateTime::ZERO).as_nanos());
    let civil = whole_range(first, last)
        .prop_map(|nanos| DateTime::ZERO + SignedDuration::from_nanos_i128(nanos));
    exact(civil.clone());
    exact(civil.prop_map(|time| time.date()));
}

#[cfg(feature = "rust_decimal")]
#[test]
fn decimals_are_exact_at_any_scale() {
    use rust_decimal::Decimal;
    let digits = whole_range(Decimal::MIN.mantissa(), Decimal::MAX.mantissa());
    let decimals = (digits, 0..=28_u32, any::<bool>()).prop_map(|(digits, scale, negate)| {
        let decimal = Decimal::from_i128_with_scale(digits, scale);
        if negate { -decimal } else { decimal }
    });
    exact(decimals.clone());
    pairs(decimals, |a, _| assert_eq!(read_back(a).scale(), a.scale()));
    assert_eq!(bytes(&Decimal::new(15, 1)), bytes(&Decimal::new(150, 2)));
    assert_eq!(
        Decimal::new(15, 1).plus(&Decimal::new(75, 2)),
        Some(Decimal::new(225, 2))
    );
    assert_eq!(Decimal::new(i64::MAX, 0).plus(&Decimal::new(1, 28)), None);
}
