use std::cmp::Ordering;
use std::fmt::Debug;
use std::time::{Duration, UNIX_EPOCH};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::*;

fn pairs<S: Strategy + Clone>(values: S, check: impl Fn(&S::Value, &S::Value)) {
    let config = Config {
        cases: 1000,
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

/// The text reads back as the value, and the index bytes sort as the values do, whatever follows.
fn exact<T: Indexed + PartialOrd + Debug>(values: impl Strategy<Value = T> + Clone) {
    pairs(values, |a, b| {
        let mut text = Vec::new();
        let present = a.store(&mut text).unwrap();
        assert_eq!(&T::load(present.then_some(&text[..])).unwrap(), a);

        let (x, y) = (bytes(a), bytes(b));
        assert!(!x.contains(&SEPARATOR));
        assert_eq!(Some(x.cmp(&y)), a.partial_cmp(b), "{a:?} and {b:?}");
        assert!(x == y || !x.starts_with(&y), "{b:?} is a prefix of {a:?}");
    });
}

fn any_width() -> impl Strategy<Value = i128> + Clone {
    (any::<i128>(), 0..128).prop_map(|(bits, shift)| bits >> shift)
}

const AWKWARD: &str = "[\\x00-\\x03%:/{}aA3é王]{0,4}";

#[test]
fn numbers_keep_their_value_and_order() {
    exact(any_width());
    exact(any::<u128>());
    exact(any::<i8>());
    exact(any::<Option<u8>>());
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
    let durations = (any::<u64>(), 2..64, 0..1_000_000_000_u32)
        .prop_map(|(seconds, shift, nanos)| Duration::new(seconds >> shift, nanos));
    exact(durations.clone());
    exact(
        (durations, any::<bool>()).prop_map(|(distance, before)| match before {
            true => UNIX_EPOCH - distance,
            false => UNIX_EPOCH + distance,
        }),
    );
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
    let times =
        (-1_i64 << 42..1 << 42, 0..42, 0..1_000_000_000_u32).prop_map(|(seconds, shift, nanos)| {
            chrono::DateTime::from_timestamp(seconds >> shift, nanos).unwrap()
        });
    let paris = chrono::FixedOffset::east_opt(3600).unwrap();
    exact(times.clone());
    exact(
        times
            .clone()
            .prop_map(move |time| time.with_timezone(&paris)),
    );
    exact(times.clone().prop_map(|time| time.naive_utc()));
    exact(times.prop_map(|time| time.date_naive()));
}

#[cfg(feature = "time")]
#[test]
fn time_crate_times_keep_their_value_and_order() {
    let times = (-1_i128 << 65..1 << 67)
        .prop_map(|nanos| ::time::OffsetDateTime::from_unix_timestamp_nanos(nanos).unwrap());
    exact(times.clone());
    exact(times.prop_map(|time| time.date()));
}

#[cfg(feature = "jiff")]
#[test]
fn jiff_times_keep_their_value_and_order() {
    let times =
        (-1_i128 << 67..1 << 67).prop_map(|nanos| jiff::Timestamp::from_nanosecond(nanos).unwrap());
    let civil = times
        .clone()
        .prop_map(|time| jiff::tz::Offset::UTC.to_datetime(time));
    exact(times);
    exact(civil.clone());
    exact(civil.prop_map(|time| time.date()));
}

#[cfg(feature = "rust_decimal")]
#[test]
fn decimals_are_exact_at_any_scale() {
    use rust_decimal::Decimal;
    exact(
        (any_width(), 0..=28_u32)
            .prop_map(|(digits, scale)| Decimal::from_i128_with_scale(digits >> 32, scale)),
    );
    assert_eq!(bytes(&Decimal::new(15, 1)), bytes(&Decimal::new(150, 2)));
    assert_eq!(
        Decimal::new(15, 1).plus(&Decimal::new(75, 2)),
        Some(Decimal::new(225, 2))
    );
    assert_eq!(Decimal::new(i64::MAX, 0).plus(&Decimal::new(1, 28)), None);
}
