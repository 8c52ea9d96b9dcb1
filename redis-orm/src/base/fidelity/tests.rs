use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use serde::{Deserialize, Serialize};

use super::{Equality, Likeness};
use crate::__private::equality;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Host {
    Address(Ipv4Addr),
    Name(String),
}

fn ambiguous() -> Host {
    Host::Name("10.0.0.1".to_owned())
}

fn accepts<T: Serialize + serde::de::DeserializeOwned>(equality: Equality<T>, value: T) -> bool {
    equality.write_json(&mut Vec::new(), &value).is_ok()
}

#[derive(PartialEq, Serialize, Deserialize)]
enum Wrapper<T> {
    Fields { inner: Option<Vec<T>> },
    Map(BTreeMap<u8, T>),
}

#[test]
fn a_variant_that_reads_back_as_another_is_refused_at_any_depth() {
    const HOST: Equality<Host> = equality!(Host);
    assert!(accepts(HOST, Host::Name("db".to_owned())));
    assert!(accepts(HOST, Host::Address(Ipv4Addr::LOCALHOST)));
    assert!(!accepts(HOST, ambiguous()));
    let inner = Some(vec![ambiguous()]);
    let nested = equality!(Wrapper<Host>);
    assert!(!accepts(nested, Wrapper::Fields { inner }));
    assert!(!accepts(nested, Wrapper::Map([(1, ambiguous())].into())));
}

#[test]
fn a_type_without_equality_is_judged_by_its_calls() {
    #[derive(Serialize, Deserialize)]
    struct Patch(Option<Option<u8>>);
    assert!(accepts(equality!(Patch), Patch(Some(Some(1)))));
    assert!(!accepts(equality!(Patch), Patch(Some(None))));
}

#[test]
fn an_equality_that_sees_little_excuses_nothing() {
    #[derive(Serialize, Deserialize)]
    struct Entity(u8, Option<f64>);
    impl PartialEq for Entity {
        fn eq(&self, other: &Self) -> bool {
            self.0 == other.0
        }
    }
    assert!(!accepts(equality!(Entity), Entity(1, Some(f64::NAN))));
}

#[test]
fn a_field_that_serde_skips_is_lost_only_if_equality_sees_a_difference() {
    #[derive(PartialEq, Serialize, Deserialize)]
    struct Page {
        text: String,
        sizes: (f32, i128, char),
        #[serde(skip)]
        words: usize,
    }
    let page = |words| Page {
        text: "a\nb".to_owned(),
        sizes: (0.1, i128::MIN, 'é'),
        words,
    };
    assert!(accepts(equality!(Page), page(0)));
    assert!(!accepts(equality!(Page), page(2)));
    assert!(accepts(Equality::UNKNOWN, page(2)));
}

#[test]
fn a_nan_is_compared_by_its_bits() {
    let floats = equality!(f64);
    assert_eq!(floats.compare(&f64::NAN, &f64::NAN), Likeness::Alike);
    assert_eq!(floats.compare(&f64::NAN, &1.0), Likeness::Changed);
    assert_eq!(floats.compare(&1.0, &1.0), Likeness::Equal);
}
