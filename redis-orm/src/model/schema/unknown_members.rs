//! Keeping the members of a JSON field that this program's type does not have.
//!
//! Three texts are compared: what is stored, what this program reads of it, and what it wants to write.
//! A member that is in the first and not in the second is unknown, and is carried into the third.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::value::RawValue;

use crate::value::BadValue;

/// Decodes a JSON field's text as its type and encodes it again, or gives `None` if it does not decode.
pub(crate) type Reread = fn(&[u8]) -> Option<Vec<u8>>;

/// The depth at which `serde_json` stops decoding. Anything deeper is carried as it is.
const DEEPEST: usize = 128;

/// `new` with the unknown members of `stored`, or `None` if there are none to add.
///
/// A member goes when the object that holds it goes. It is an error if that cannot be told, as
/// when an element of a list is changed: that looks the same as another element in its place.
pub(crate) fn keep(stored: &[u8], new: &[u8], reread: Reread) -> Result<Option<Vec<u8>>, BadValue> {
    let Some(read) = reread(stored) else {
        return Ok(None);
    };
    let (stored, read) = (Json::parse(stored)?, Json::parse(&read)?);
    let mut names = missing_names(&stored, &read);
    // A member that serde reads under another name, as with `alias`, is missing but not unknown.
    // Adding it to what was read changes the meaning.
    let meaning = |text: &[u8]| Some(Json::parse(&reread(text)?).ok()?.hash());
    names.retain(|&name| {
        let mut restored = read.clone();
        _ = carry(&stored, &read, &mut restored, &[name].into());
        meaning(&restored.to_text()) == meaning(&read.to_text())
    });
    let Some(&example) = names.first() else {
        return Ok(None);
    };

    let mut merged = Json::parse(new)?;
    let carried = carry(&stored, &read, &mut merged, &names);
    let merged = merged.to_text();
    if carried.is_ok() && meaning(&merged) == meaning(new) {
        return Ok(Some(merged));
    }
    Err(BadValue::new(format_args!(
        "its stored JSON has a member `{example}` that this program does not know, and this change \
         would lose it; add the member to the type, or use `replace` to drop it"
    )))
}

/// JSON that keeps the order of members and the exact text of numbers.
#[derive(Debug, Clone, Serialize)]
#[serde(untagged)]
enum Json<'a> {
    Object(IndexMap<String, Json<'a>>),
    List(Vec<Json<'a>>),
    Scalar(&'a RawValue),
}

impl<'a> Json<'a> {
    fn parse(text: &'a [u8]) -> Result<Self, BadValue> {
        let raw = serde_json::from_slice(text);
        raw.and_then(|raw| Self::from_raw(raw, 0))
            .map_err(BadValue::new)
    }

    fn from_raw(raw: &'a RawValue, depth: usize) -> serde_json::Result<Self> {
        let child = |raw| Self::from_raw(raw, depth + 1);
        Ok(match raw.get().bytes().next().filter(|_| depth < DEEPEST) {
            Some(b'{') => {
                let members: IndexMap<String, &RawValue> = serde_json::from_str(raw.get())?;
                let members = members
                    .into_iter()
                    .map(|(name, raw)| Ok((name, child(raw)?)));
                Self::Object(members.collect::<serde_json::Result<_>>()?)
            }
            Some(b'[') => {
                let elements: Vec<&RawValue> = serde_json::from_str(raw.get())?;
                Self::List(elements.into_iter().map(child).collect::<Result<_, _>>()?)
            }
            _ => Self::Scalar(raw),
        })
    }

    fn to_text(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("it was parsed from JSON")
    }

    /// A hash that ignores the order of members and elements, which a `HashMap` or a `HashSet` does not keep.
    fn hash(&self) -> u64 {
        fn of(value: impl Hash) -> u64 {
            let mut hasher = DefaultHasher::new();
            value.hash(&mut hasher);
            hasher.finish()
        }
        match self {
            Self::Object(members) => {
                let each = members.iter().map(|(name, value)| of((name, value.hash())));
                of(('{', each.fold(0, u64::wrapping_add)))
            }
            Self::List(elements) => of((
                '[',
                elements.iter().map(Self::hash).fold(0, u64::wrapping_add),
            )),
            Self::Scalar(raw) => of(raw.get()),
        }
    }

    /// Calls `visit` with the name of each member, at any depth.
    fn each_name<'s>(&'s self, visit: &mut impl FnMut(&'s str)) {
        match self {
            Self::Object(members) => members.iter().for_each(|(name, value)| {
                visit(name);
                value.each_name(visit);
            }),
            Self::List(elements) => elements.iter().for_each(|value| value.each_name(visit)),
            Self::Scalar(_) => {}
        }
    }

    /// Whether the two have the same scalars wherever both have one, outside lists.
    fn agrees_with(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Object(ours), Self::Object(theirs)) => ours.iter().all(|(name, ours)| {
                theirs
                    .get(name)
                    .is_none_or(|theirs| ours.agrees_with(theirs))
            }),
            (Self::List(_), Self::List(_)) => true,
            (Self::Scalar(ours), Self::Scalar(theirs)) => ours.get() == theirs.get(),
            _ => false,
        }
    }
}

/// The names that more members have in `stored` than in `read`.
fn missing_names<'s>(stored: &'s Json<'_>, read: &Json<'_>) -> BTreeSet<&'s str> {
    let mut counts = HashMap::<&str, isize>::new();
    stored.each_name(&mut |name| *counts.entry(name).or_default() += 1);
    read.each_name(&mut |name| _ = counts.get_mut(name).map(|count| *count -= 1));
    counts.retain(|_, count| *count > 0);
    counts.into_keys().collect()
}

/// Each stored element with the one that it was read as. A set is read in another order.
fn pair_up<'j, 'a>(
    stored: &'j [Json<'a>],
    read: &'j [Json<'a>],
) -> impl Iterator<Item = (&'j Json<'a>, Option<&'j Json<'a>>)> {
    let mut unpaired = VecDeque::from_iter(read);
    stored.iter().map(move |stored| {
        let at = unpaired.iter().position(|read| stored.agrees_with(read));
        (stored, at.and_then(|at| unpaired.remove(at)))
    })
}

/// It cannot be told where an unknown member belongs.
struct Ambiguous;

/// Copies into `new` the members of `stored` that `read` lacks and that have one of these `names`.
fn carry<'a>(
    stored: &Json<'a>,
    read: &Json<'a>,
    new: &mut Json<'a>,
    names: &BTreeSet<&str>,
) -> Result<(), Ambiguous> {
    match (stored, read, new) {
        (Json::Object(stored), Json::Object(read), Json::Object(new)) => {
            for (name, value) in stored {
                match (read.get(name), new.get_mut(name)) {
                    (Some(read), Some(new)) => carry(value, read, new, names)?,
                    (None, None) if names.contains(&**name) => {
                        _ = new.insert(name.clone(), value.clone())
                    }
                    _ => {}
                }
            }
            Ok(())
        }
        (Json::List(stored), Json::List(read), Json::List(new)) => {
            carry_in_list(stored, read, new, names)
        }
        _ => Ok(()),
    }
}

/// An element that is unchanged keeps its unknown members, wherever it has moved.
fn carry_in_list<'a>(
    stored: &[Json<'a>],
    read: &[Json<'a>],
    new: &mut [Json<'a>],
    names: &BTreeSet<&str>,
) -> Result<(), Ambiguous> {
    let mut unmatched = HashMap::<u64, VecDeque<&mut Json<'a>>>::new();
    for element in new {
        unmatched
            .entry(element.hash())
            .or_default()
            .push_back(element);
    }
    let mut loses_members = false;
    for (stored, read) in pair_up(stored, read) {
        let same =
            read.and_then(|read| Some((read, unmatched.get_mut(&read.hash())?.pop_front()?)));
        match (same, read) {
            (Some((read, new)), _) => carry(stored, read, new, names)?,
            (None, Some(read)) => loses_members |= !missing_names(stored, read).is_disjoint(names),
            (None, None) => stored.each_name(&mut |name| loses_members |= names.contains(name)),
        }
    }
    // If every new element is accounted for, the others were removed.
    match loses_members && unmatched.values().any(|left| !left.is_empty()) {
        true => Err(Ambiguous),
        false => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use serde::Deserialize;

    use super::*;

    #[derive(PartialEq, Eq, Hash, Serialize, Deserialize)]
    struct Part {
        id: u128,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        note: Option<String>,
    }

    fn kept<T: Serialize + for<'a> Deserialize<'a>>(stored: &str, new: &str) -> Option<String> {
        let reread: Reread =
            |text| serde_json::to_vec(&serde_json::from_slice::<T>(text).ok()?).ok();
        let merged = keep(stored.as_bytes(), new.as_bytes(), reread).unwrap();
        merged.map(|text| String::from_utf8(text).unwrap())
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
    fn text_that_does_not_decode_is_overwritten() {
        assert_eq!(kept::<Part>(r#"{"other":1}"#, r#"{"id":2}"#), None);
    }
}
