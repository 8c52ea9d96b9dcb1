use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use serde::{Deserialize, Serialize};

use super::*;

#[derive(PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Part {
    id: u128,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

fn kept<T: Serialize + for<'a> Deserialize<'a>>(stored: &str, new: &str) -> Option<String> {
    tried::<T>(stored, new).unwrap()
}

fn tried<T: Serialize + for<'a> Deserialize<'a>>(
    stored: &str,
    new: &str,
) -> Result<Option<String>, BadValue> {
    let reread: Reread = |text| serde_json::to_vec(&serde_json::from_slice::<T>(text).ok()?).ok();
    let merged = keep(stored.as_bytes(), new.as_bytes(), reread)?;
    Ok(merged.map(|text| String::from_utf8(text).unwrap()))
}

fn parts(each: impl Fn(usize) -> String) -> String {
    format!("[{}]", Vec::from_iter((0..30).map(each)).join(","))
}

#[test]
fn numbers_of_any_size_are_carried_exactly() {
    let big = u128::MAX;
    assert_eq!(
        kept::<Part>(
            &format!(r#"{{"id":1,"new":{big}}}"#),
            &format!(r#"{{"id":{big}}}"#)
        ),
        Some(format!(r#"{{"id":{big},"new":{big}}}"#))
    );
}

#[test]
fn a_member_that_the_program_removes_stays_removed() {
    assert_eq!(kept::<Part>(r#"{"id":1,"note":"a"}"#, r#"{"id":1}"#), None);
}

#[test]
fn a_set_that_is_read_in_another_order_has_no_unknown_members() {
    let stored = parts(|id| format!(r#"{{"id":{id}{}}}"#, ["", r#","note":"a""#][id % 2]));
    assert_eq!(kept::<HashSet<Part>>(&stored, r#"[{"id":99}]"#), None);
}

#[test]
fn each_element_of_a_set_keeps_its_own_members() {
    let stored = parts(|id| format!(r#"{{"id":{id},"new":{id}}}"#));
    assert_eq!(
        kept::<HashSet<Part>>(&stored, r#"[{"id":7},{"id":3}]"#).unwrap(),
        r#"[{"id":7,"new":7},{"id":3,"new":3}]"#
    );
}

#[test]
fn a_name_that_is_known_at_one_depth_may_be_unknown_at_another() {
    #[derive(Serialize, Deserialize)]
    struct Outer {
        part: Part,
    }
    assert_eq!(
        kept::<Outer>(r#"{"part":{"id":1},"id":5}"#, r#"{"part":{"id":2}}"#).unwrap(),
        r#"{"part":{"id":2},"id":5}"#
    );
}

#[test]
fn text_that_does_not_decode_is_not_overwritten() {
    assert!(tried::<Part>(r#"{"other":1}"#, r#"{"id":2}"#).is_err());
}

#[derive(Serialize, Deserialize)]
struct Paint {
    colour: Option<String>,
    n: u8,
}

#[test]
fn a_member_that_has_a_new_name_is_not_stored_under_both() {
    assert_eq!(
        kept::<Paint>(r#"{"color":"red","n":1}"#, r#"{"colour":null,"n":2}"#).unwrap(),
        r#"{"n":2,"color":"red"}"#
    );
}

#[test]
fn a_member_that_has_moved_to_another_object_is_kept() {
    #[derive(Serialize, Deserialize)]
    struct Pair {
        a: Paint,
        b: Part,
    }
    assert_eq!(
        kept::<Pair>(
            r#"{"a":{"n":1},"b":{"id":1,"colour":"x"}}"#,
            r#"{"a":{"colour":null,"n":1},"b":{"id":2}}"#
        )
        .unwrap(),
        r#"{"a":{"colour":null,"n":1},"b":{"id":2,"colour":"x"}}"#
    );
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind")]
enum Pay {
    Card {
        last: u8,
    },
    Bank {
        iban: u8,
    },
    #[serde(other)]
    Unknown,
}

#[test]
fn a_variant_that_is_read_as_other_stays_as_it_is_stored() {
    assert_eq!(
        kept::<Vec<Pay>>(
            r#"[{"kind":"Gift","code":7}]"#,
            r#"[{"kind":"Card","last":1},{"kind":"Unknown"}]"#
        )
        .unwrap(),
        r#"[{"kind":"Card","last":1},{"kind":"Gift","code":7}]"#
    );
}

#[test]
fn a_member_does_not_move_to_another_variant() {
    assert!(
        tried::<Pay>(
            r#"{"kind":"Card","last":1,"verified":true}"#,
            r#"{"kind":"Bank","iban":2}"#
        )
        .is_err()
    );
}

#[test]
fn an_element_may_lose_a_member_that_is_empty() {
    assert_eq!(
        kept::<Vec<Part>>(r#"[{"id":1,"note":null}]"#, r#"[{"id":2}]"#),
        None
    );
}

#[test]
fn a_large_unknown_member_is_read_a_few_times_and_not_once_for_each_of_its_own() {
    static READS: AtomicUsize = AtomicUsize::new(0);
    let reread: Reread = |text| {
        READS.fetch_add(1, Relaxed);
        serde_json::to_vec(&serde_json::from_slice::<Part>(text).ok()?).ok()
    };
    let members = Vec::from_iter((0..300).map(|n| format!(r#""k{n}":1"#))).join(",");
    let stored = format!(r#"{{"id":1,"map":{{{members}}},{members}}}"#);
    let merged = keep(stored.as_bytes(), br#"{"id":2}"#, reread).unwrap();
    assert_eq!(merged.unwrap(), stored.replacen('1', "2", 1).into_bytes());
    assert!(READS.load(Relaxed) < 10);
}
